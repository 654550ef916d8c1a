"""The trials behind a search for a signature: reuse what is stored, and run the rest."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from regtrack.bisection.axis import Axis, Point
from regtrack.builds.probe import UnimportableError
from regtrack.builds.provider import Provider
from regtrack.model.build import Build
from regtrack.model.failures import Failure
from regtrack.model.judging import decide, fails_by_itself
from regtrack.model.request import Request
from regtrack.model.results.bisection import Evidence
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import Sample, State, Verdict, settle
from regtrack.search.line import Boundary, HaltError, Line
from regtrack.support.budget import Budget
from regtrack.support.errors import UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.trials.plain import blame_hooks, why_not_plain
from regtrack.trials.trials import Trials

_Key = tuple[str, ...]  # of a point
_SLOW_SECONDS = 20  # for a trial; during a quicker one, little of a wheel would arrive


class _Order(NamedTuple):
    """So many trials on one point."""

    point: Point
    trials: int
    check: bool = True  # try the build's import first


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
        self._trials = trials
        self._provider = provider
        self._progress = progress
        self._budget = budget
        self.request = request
        self.signature = signature
        self.shared = shared
        self._known: dict[_Key, list[Trial]] = {}
        self._unusable: dict[_Key, str] = {}  # with the reason
        self._tried_plain: set[_Key] = set()
        self._told: set[_Key] = set()
        self._own: set[int] = set()  # the numbers of the trials that this search ran
        self._announced: set[tuple[_Key, _Key]] = set()

    @property
    def width(self) -> int:
        """How many of its trials can run at once."""
        return self._trials.width(self.request)

    def is_ready(self, point: Point) -> bool:
        """Whether it can be tried without a download."""
        return self._provider.is_ready(point.base)

    # What is known

    def known(self, point: Point) -> list[Trial]:
        if point.key not in self._known:
            self._known[point.key] = self._stored(point)
        return self._known[point.key]

    def _stored(self, point: Point) -> list[Trial]:
        request = point.applied_to(self.request)
        slot = point.build.slot
        build = self._provider.installed(point.build)
        stored = self._trials.stored(slot, build, request, self.signature)
        # An unmet need is a fact about the machine as it was then.
        hooked = [trial for trial in stored if trial.mode != "none"]
        if not hooked:
            return []
        plain = self._trials.stored(slot, build, request.as_plain(), self.signature)
        return hooked + [trial for trial in plain if self._confirms(trial, hooked)]

    def _sample(self, trial: Trial) -> Sample:
        """What this search ran counts as this machine's, whichever node of a cluster took it."""
        sample = trial.sample(self.signature)
        if trial.id in self._own:
            return sample._replace(machine=self._trials.machine.key)
        return sample

    def samples(self, point: Point) -> list[Sample]:
        samples = [self._sample(trial) for trial in self.known(point)]
        if point.key in self._unusable:
            samples.append(Sample("unusable"))
        return samples

    def verdict(self, point: Point) -> Verdict:
        return settle(self.samples(point), self._trials.machine.key)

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
        return sample.outdated or sample.machine != self._trials.machine.key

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

    def _confirms(self, plain: Trial, others: Sequence[Trial]) -> bool:
        """A plain trial counts if it shows the bug, or passes where hooked ones do."""
        outcome = plain.sample(self.signature).outcome
        hooked = {trial.sample(self.signature).outcome for trial in others}
        return outcome == "bug" or (outcome == "pass" and hooked == {"pass"})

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
        if self._confirms(plain, hooked):
            return plain

        def outcome_of(request: Request) -> State:
            return self._trials.try_out(build, [request])[0].sample(self.signature).outcome

        all_bugs = all(fails_by_itself(trial.failure, self.signature) for trial in hooked)
        if hooked and all_bugs and plain.sample(self.signature).outcome == "pass":
            blame_hooks(request, build.label, outcome_of)
        ((_, trial),) = self._trials.run(build, [replace(request, cold=True)])
        return trial

    # Running

    def _tell(self, point: Point, outcome: str, detail: str) -> None:
        self._progress.say(f"  {point.label:<12} {outcome:<5} {detail}".rstrip())

    def _tell_stored(self, point: Point) -> None:
        if self.known(point) and point.key not in self._told:
            self._told.add(point.key)
            found = self.evidence(point)
            where = "(stored elsewhere)" if found.elsewhere else "(stored)"
            self._tell(point, found.outcome, f"{where} {found.failure}")

    @contextmanager
    def _halting_on_ctrl_c(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            self._budget.ending = "interrupted"
            raise HaltError from None

    def within_budget(self) -> AbstractContextManager[None]:
        """Raises HaltError once the time is up, and in place of Ctrl-C."""
        if not self._budget.allows_more():
            raise HaltError
        return self._halting_on_ctrl_c()

    def _plan(self, number: int, order: _Order, build: Build, cold: bool) -> list[_Planned]:
        point = order.point
        if self.request.device == "cuda" and not self._trials.gpus(build):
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
        elif trial.mode != "none":
            self._provider.vouch(planned.build)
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
                    build = stack.enter_context(point.open(self._provider, check=order.check))
                    plan += self._plan(number, order, build, cold)
                except UnusableBuildError as error:
                    self._unusable[point.key] = str(error)
                    self._tell(point, "unusable", str(error))
                    fresh[number].append(Sample("unusable"))
            pairs = [(each.build, each.request) for each in plan]
            running = self._trials.run_across(pairs, more_to_come=self.shared)
            for place, trial in _plain_last(stack.enter_context(closing(running))):
                number = plan[place].number
                fresh[number].append(self._record(orders[number].point, plan[place], trial))
                if not self._budget.allows_more():
                    raise HaltError
        return fresh

    def open_unchecked(self, point: Point) -> AbstractContextManager[Build]:
        """Where it can, the first trial on a new build stands in for the check of its import."""
        return point.open(self._provider, check=not self._trials.can_go_first(self.request))

    def probe(
        self, point: Point, count: int = 1, cold: bool = False, beside: Sequence[Point] = ()
    ) -> list[Sample]:
        """Run trials on a point. Each of those `beside` gets one at the same time."""
        check = not self._trials.can_go_first(self.request)
        with suppress(UnimportableError):
            orders = [*(_Order(other, 1) for other in beside), _Order(point, count, check)]
            return self._run(orders, cold)[-1]
        return self._run([_Order(point, count)], cold)[0]  # which records it as unusable

    def look(self, point: Point) -> list[Sample]:
        """This machine's samples of a point. One trial is run if there are none."""
        self._tell_stored(point)
        if self.samples(point) and not self.is_hearsay(point):
            return self.samples(point)
        return self.probe(point)

    def probe_together(self, points: Sequence[Point], count: int) -> None:
        """Cold trials on those that have none yet, on one while the next installs."""
        untried = {point.build.slot: point for point in points if not self.samples(point)}
        waiting: list[Point] = []
        builds = [point.build for point in untried.values()]
        with closing(self._provider.prepared(builds)) as arriving:
            for number, build in enumerate(arriving, 1):
                point = untried[build.slot]
                # Trials that would leave cores idle wait for the next build's.
                spare = count % self.width if count > self.width and number < len(untried) else 0
                self.probe(point, count - spare, cold=True, beside=waiting)
                waiting = [] if self.state(point) == "unusable" else [point] * spare

    def _announce(self, before: Point, after: Point, kind: str, owed: int) -> None:
        if (before.key, after.key) in self._announced:
            return
        self._announced.add((before.key, after.key))
        usual = statistics.mean(trial.duration for trial in self.known(before) + self.known(after))
        seconds = usual * -(-owed // self.width)
        self._progress.say(
            f"So far, unconfirmed: {kind} from {before.label} to {after.label}."
            f" Confirming takes {owed} more trials, about {seconds:.0f} s."
        )

    def _is_slow(self) -> bool:
        trials = (trial for known in self._known.values() for trial in known)
        return any(trial.duration > _SLOW_SECONDS for trial in trials)

    def line(self, axis: Axis) -> Line:
        """The axis as the pure search sees it."""
        points = axis.points
        known = {}
        for place, point in enumerate(points):
            if point.is_made:
                self._tell_stored(point)
                known[place] = self.samples(point)

        def probe(place: int, count: int, cold: bool) -> list[Sample]:
            if points[place].is_made:
                return self.probe(points[place], count, cold)
            return self.look(points[place])

        def fan(counts: Mapping[int, int], cold: bool) -> dict[int, list[Sample]]:
            orders = [_Order(points[place], count) for place, count in counts.items()]
            return dict(zip(counts, self._run(orders, cold), strict=True))

        def announce(boundary: Boundary, owed: int) -> None:
            self._announce(points[boundary.before], points[boundary.after], boundary.kind, owed)

        return Line(
            size=len(points),
            probe=probe,
            known=known,
            landmarks=axis.landmarks,
            cheap=lambda place: self.is_ready(points[place]),
            expect=lambda places: self._provider.expect([points[place].base for place in places]),
            here=self._trials.machine.key,
            fan=fan,
            width=self._trials.workers,
            cores=self.width,
            is_slow=self._is_slow,
            announce=announce,
            halting=self._halting_on_ctrl_c,
        )
