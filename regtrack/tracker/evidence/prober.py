"""Whether builds have one repro's bug: reuse the trials that are stored, and run the rest."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

from regtrack.support.budget import Budget, HaltError
from regtrack.support.errors import UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.evidence.plain import blame_hooks, confirms, counting, why_not_plain
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.evidence.verdict import Verdict, settle
from regtrack.tracker.model.bisection import Evidence
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import decide, fails_by_itself
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.sample import Sample, State
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

_Key = tuple[str, ...]  # of a point


class _Order(NamedTuple):
    """So many trials on one point."""

    point: Point
    trials: int


class _Planned(NamedTuple):
    """One trial that is about to run, for the order at `number`."""

    number: int
    build: Build
    request: Request


def _plain_last(ran: Iterable[tuple[int, Trial]]) -> Iterator[tuple[int, Trial]]:
    """A plain trial is weighed against the others, so it waits for them."""
    plain = []
    for place, trial in ran:
        if trial.mode == "plain":
            plain.append((place, trial))
        else:
            yield place, trial
    yield from plain


class Prober:
    """What is known of one repro on one device at each point, and the way to learn more.

    With `shared`, other repros will want the same builds, so their warm parents pay.
    """

    def __init__(
        self,
        trials: Trials,
        provider: Provider,
        progress: Progress,
        budget: Budget,
        request: Request,
        signature: Signature | None,
        *,
        shared: bool = False,
    ) -> None:
        self.trials = trials
        self.provider = provider
        self.progress = progress
        self._budget = budget
        self.request = request
        self.signature = signature
        self.shared = shared
        self._known: dict[_Key, list[Trial]] = {}
        self._unusable: dict[_Key, str] = {}  # with the reason
        self._tried_plain: set[_Key] = set()
        self._told: set[_Key] = set()
        self._own: set[int] = set()  # the numbers of the trials that this search ran

    @property
    def width(self) -> int:
        """How many of its trials can run at once."""
        return self.trials.width(self.request)

    def is_ready(self, point: Point) -> bool:
        """Whether it can be tried without a download."""
        return self.provider.is_ready(point.base)

    # What is known

    def known(self, point: Point) -> list[Trial]:
        if point.key not in self._known:
            self._known[point.key] = self._stored(point)
        return self._known[point.key]

    def _stored(self, point: Point) -> list[Trial]:
        request = point.applied_to(self.request)
        slot = point.build.slot
        build = self.provider.installed(point.build)
        hooked = self.trials.stored(slot, build, request, self.signature)
        plain = (
            self.trials.stored(slot, build, request.as_plain(), self.signature) if hooked else []
        )
        return counting([*hooked, *plain], self.signature)

    def _sample(self, trial: Trial) -> Sample:
        """What this search ran counts as this machine's, whichever node of a cluster took it."""
        sample = trial.sample(self.signature)
        if trial.id in self._own:
            return sample._replace(machine=self.trials.machine.key)
        return sample

    def samples(self, point: Point) -> list[Sample]:
        samples = [self._sample(trial) for trial in self.known(point)]
        if point.key in self._unusable:
            samples.append(Sample("unusable"))
        return samples

    def verdict(self, point: Point) -> Verdict:
        return settle(self.samples(point), self.trials.machine.key)

    def state(self, point: Point) -> str:
        """The outcome of a point, or an empty string if it has not been tried."""
        return self.verdict(point).outcome if self.samples(point) else ""

    def shown(self, point: Point) -> Trial | None:
        """The latest trial behind its state. A plain one knows the least, so it comes last."""
        verdict = self.verdict(point)
        known = self.known(point)
        counted = [known[number] for number in verdict.counted]
        alike = [trial for trial in counted if self._sample(trial).outcome == verdict.outcome]
        return max(reversed(alike), key=lambda trial: trial.mode != "plain", default=None)

    def failure(self, point: Point) -> Failure | None:
        trial = self.shown(point)
        return decide(trial.failure, self.signature)[1] if trial else None

    def is_hearsay(self, point: Point) -> bool:
        """Whether its state rests on another machine or an older worker."""
        trial = self.shown(point)
        if trial is None:
            return False
        sample = self._sample(trial)
        return sample.outdated or sample.machine != self.trials.machine.key

    def evidence(self, point: Point) -> Evidence:
        failure = self.failure(point)
        trial = self.shown(point)
        counts = Counter[str](each.sample(self.signature).outcome for each in self.known(point))
        return Evidence(
            torch=point.label,
            outcome=self.state(point),
            trials=dict(counts),
            failure=failure.summary() if failure else self._unusable.get(point.key, ""),
            rounding=trial.details.rounding if trial else "",
            elsewhere=self.is_hearsay(point),
        )

    # Plain trials, of which each side of a boundary gets one

    def _wants_plain(self, point: Point) -> bool:
        """Whether the next confirmation of this point should be by plain Python."""
        if point.key in self._tried_plain or why_not_plain(self.request):
            return False
        if any(trial.mode == "plain" for trial in self.known(point)):
            return False
        trials = (trial for known in self._known.values() for trial in known)
        return any(fails_by_itself(trial.failure, self.signature) for trial in trials)

    def _weigh_plain(self, point: Point, build: Build, plain: Trial) -> Trial:
        """The trial that counts in its place: itself, or a cold one if it confirms nothing."""
        hooked = self.known(point)
        request = point.applied_to(self.request)
        if confirms(plain, hooked, self.signature):
            return plain

        def outcome_of(request: Request) -> State:
            return self.trials.try_out(build, [request])[0].sample(self.signature).outcome

        all_bugs = all(fails_by_itself(trial.failure, self.signature) for trial in hooked)
        if hooked and all_bugs and plain.sample(self.signature).outcome == "pass":
            blame_hooks(request, build.label, outcome_of)
        ((_, trial),) = self.trials.run(build, [replace(request, cold=True)])
        return trial

    # Running

    def _tell(self, point: Point, outcome: str, detail: str) -> None:
        self.progress.say(f"  {point.label:<12} {outcome:<5} {detail}".rstrip())

    def tell_stored(self, point: Point) -> None:
        if self.known(point) and point.key not in self._told:
            self._told.add(point.key)
            found = self.evidence(point)
            where = "(stored elsewhere)" if found.elsewhere else "(stored)"
            self._tell(point, found.outcome, f"{where} {found.failure}")

    @contextmanager
    def halting_on_ctrl_c(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._budget.ending = "interrupted"
            raise HaltError from None

    def within_budget(self) -> AbstractContextManager[None]:
        """Raises HaltError once the time is up, and in place of Ctrl-C."""
        if not self._budget.allows_more():
            raise HaltError
        return self.halting_on_ctrl_c()

    def _plan(self, number: int, order: _Order, build: Build, cold: bool) -> list[_Planned]:
        point = order.point
        if self.request.device == "cuda" and not self.trials.gpus(build):
            raise UnusableBuildError(f"torch {build.version} cannot use this machine's GPU.")
        request = point.applied_to(replace(self.request, cold=cold or self.request.cold))
        requests = [request] * order.trials
        has_hooked = len(requests) > 1 or self.known(point)
        if cold and requests and has_hooked and self._wants_plain(point):
            self._tried_plain.add(point.key)
            requests[0] = request.as_plain()
        return [_Planned(number, build, each) for each in requests]

    def _record(self, point: Point, planned: _Planned, trial: Trial) -> Sample:
        if planned.request.plain:
            trial = self._weigh_plain(point, planned.build, trial)
        outcome, why = decide(trial.failure, self.signature)
        detail = why.summary() if why else ""
        self._tell(point, outcome, f"(again) {detail}" if self.known(point) else detail)
        self.known(point).append(trial)
        self._own.add(trial.id)
        return self._sample(trial)

    def _run(self, orders: Sequence[_Order], cold: bool) -> list[list[Sample]]:
        """All at once. Returns the new samples of each order."""
        fresh: list[list[Sample]] = [[] for _ in orders]
        plan: list[_Planned] = []
        with self.within_budget(), ExitStack() as stack:
            for number, order in enumerate(orders):
                point = order.point
                self._told.add(point.key)
                self.known(point)  # read before new trials are stored, or they would count twice
                try:
                    build = stack.enter_context(point.open(self.provider))
                    plan += self._plan(number, order, build, cold)
                except UnusableBuildError as error:
                    self._unusable[point.key] = str(error)
                    self._tell(point, "unusable", str(error))
                    fresh[number].append(Sample("unusable"))
            pairs = [(each.build, each.request) for each in plan]
            running = self.trials.run_across(pairs, more_to_come=self.shared)
            for place, trial in _plain_last(stack.enter_context(closing(running))):
                number = plan[place].number
                fresh[number].append(self._record(orders[number].point, plan[place], trial))
                if not self._budget.allows_more():
                    raise HaltError
        return fresh

    def probe(self, point: Point, count: int = 1, cold: bool = False) -> list[Sample]:
        return self._run([_Order(point, count)], cold)[0]

    def look(self, point: Point) -> list[Sample]:
        """This machine's samples of a point. One trial is run if there are none."""
        self.tell_stored(point)
        if self.samples(point) and not self.is_hearsay(point):
            return self.samples(point)
        return self.probe(point)

    def probe_each(self, counts: Sequence[tuple[Point, int]], cold: bool) -> list[list[Sample]]:
        """So many trials of each point, all at once."""
        return self._run([_Order(point, count) for point, count in counts], cold)

    def probe_together(self, points: Sequence[Point], count: int) -> None:
        """Cold trials on those that have none yet, on one while the next installs."""
        untried = {point.build.slot: point for point in points if not self.samples(point)}
        builds = [point.build for point in untried.values()]
        with closing(self.provider.prepared(builds)) as arriving:
            for build in arriving:
                self.probe(untried[build.slot], count, cold=True)

    def witness(self, point: Point) -> bool:
        """Whether it may be claimed that a build, which has shown the bug, has it.

        That takes a new process, and plain Python too where the script fails by itself.
        """
        if not any(each.cold and each.outcome == "bug" for each in self.samples(point)):
            self.probe(point, cold=True)
        if self.state(point) == "bug" and self._wants_plain(point):
            self.probe(point, cold=True)
        return any(each.cold and each.outcome == "bug" for each in self.samples(point))

    @property
    def durations(self) -> list[float]:
        """Those of all trials that are known."""
        return [trial.duration for known in self._known.values() for trial in known]
