"""The cheap trials of a sweep. They go build by build, so that each is installed once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from regtrack.bisection.timeline import Timeline
from regtrack.builds.provider import Provider
from regtrack.builds.resolver import Resolver
from regtrack.model.build import Build, Candidate, public
from regtrack.model.devices import Device
from regtrack.model.judging import decide
from regtrack.model.needs import is_for_cuda
from regtrack.model.repro import Repro
from regtrack.model.request import Request
from regtrack.model.results.sweep import Swept
from regtrack.model.trial import Trial
from regtrack.model.verdict import State, settle
from regtrack.support.budget import Budget
from regtrack.support.errors import RegtrackError, UnconfinedError
from regtrack.support.progress import Progress
from regtrack.trials.finder import Finder
from regtrack.trials.learning import Learner
from regtrack.trials.trials import Trials
from regtrack.worker.simulation import card

SHORT_SECONDS = 90  # what runs out of this is tried again last, with three times as long
_PASSES_TO_CLOSE = 3


@dataclass
class Case:
    """One issue that has a script, with its trials on one device."""

    issue: Swept
    request: Request
    trials: dict[str, list[Trial]] = field(default_factory=dict)  # by the label of each build
    trouble: str = ""  # why some trial could not be had
    is_news: bool = False  # a trial of it ran in this sweep

    def outcome(self, label: str) -> State:
        signature = self.request.repro.signature
        return settle([trial.sample(signature) for trial in self.trials.get(label, [])]).outcome

    @property
    def has_shown(self) -> bool:
        return any(self.outcome(label) == "bug" for label in self.trials)

    def failure(self, label: str) -> str:
        """The words of the last trial behind a build's outcome."""
        for trial in reversed(self.trials.get(label, [])):
            outcome, why = decide(trial.failure, self.request.repro.signature)
            if why and outcome == self.outcome(label):
                return why.summary()
        return ""


def _timed_out(trial: Trial) -> bool:
    return trial.failure is not None and trial.failure.kind == "timeout"


def _is_first_timeout(trials: list[Trial]) -> bool:
    return len(trials) == 1 and _timed_out(trials[0])


@dataclass(frozen=True)
class Span:
    """The oldest and the newest build of a sweep, and the seconds that one trial may take."""

    oldest: Candidate
    newest: Candidate
    seconds: float


@dataclass(frozen=True)
class FirstPass:
    """Runs the trials that the database does not hold yet."""

    trials: Trials
    finder: Finder
    resolver: Resolver
    provider: Provider
    learner: Learner
    progress: Progress

    def cases(self, runnable: Sequence[tuple[Swept, Repro]]) -> list[Case]:
        """A CUDA report goes to the GPU or its simulation, and any other to the CPU."""
        gpu = Device.CUDA if self.trials.has_gpu else Device.CUDA_SIM
        cases = [
            Case(issue, Request(repro, gpu.value if is_for_cuda(repro) else "cpu"))
            for issue, repro in runnable
        ]
        if any(case.request.device == Device.CUDA_SIM for case in cases):
            self.resolver.use_cuda_wheels(card.CARDS[card.DEFAULT].capability)
        self.trials.admit([repro for _, repro in runnable], "auto", own_build=False)
        return cases

    def span(self, start: str | None, end: str | None, seconds: float) -> Span:
        timeline = Timeline(self.resolver, self.finder.bound(start), self.finder.bound(end))
        newest = self.finder.one(end) if end else self.resolver.newest()
        return Span(min(timeline.main.first.build, newest, key=public), newest, seconds)

    def _stored(self, case: Case, candidate: Candidate) -> list[Trial]:
        """A timeout counts too, though it was under another limit than today's."""
        request = case.request
        build = self.provider.installed(candidate)
        found = self.trials.results(candidate.slot, build, request, request.repro.signature)
        slow = [
            trial
            for trial in self.trials.history(request)
            if _timed_out(trial) and trial.build.version == candidate.version
        ]
        return [trial for trial in found if not _timed_out(trial)] or slow

    def _run(self, build: Build, label: str, cases: Sequence[Case], seconds: float) -> None:
        pending = dict(enumerate(cases))
        requests = [replace(case.request, timeout=seconds) for case in cases]
        try:
            for number, trial in self.trials.run(build, requests, more_to_come=True):
                case = pending.pop(number)
                if _is_first_timeout(case.trials[label]) and not _timed_out(trial):
                    case.trials[label].clear()  # it was only slow
                case.trials[label].append(trial)
                case.is_news = True
                self.progress.say(f"  {label} {case.outcome(label):<5} {case.request.repro.name}")
        except UnconfinedError:
            raise
        except RegtrackError as error:
            if len(cases) == 1:
                cases[0].trouble = f"{error} {error.tip}"
            else:  # one issue's trouble must not stop the others
                rest = [*pending.values()]
                for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
                    self._run(build, label, half, seconds)

    def _on(
        self,
        candidate: Candidate,
        cases: Sequence[Case],
        owes: Callable[[list[Trial]], bool],
        seconds: float,
    ) -> None:
        """One more trial of each case whose trials on this build are not enough."""
        for case in cases:
            if candidate.label not in case.trials:
                case.trials[candidate.label] = self._stored(case, candidate)
        owing = [case for case in cases if owes(case.trials[candidate.label])]
        if not owing:
            return
        try:
            with self.provider.use(candidate) as build:
                self._run(build, candidate.label, owing, seconds)
        except UnconfinedError:
            raise
        except RegtrackError as error:
            for case in owing:
                case.trouble = str(error)
        self.trials.cool()

    def _once(self, candidate: Candidate, cases: Sequence[Case], span: Span) -> None:
        self._on(candidate, cases, lambda trials: not trials, span.seconds)

    def _older(self, case: Case, span: Span) -> Candidate:
        """The reported build, as near as the range of the sweep allows."""
        reported = self.learner.reported_build(case.request.repro)
        if reported and public(span.oldest) <= public(reported) < public(span.newest):
            return reported
        return span.oldest

    def _learn(self, case: Case, label: str) -> None:
        """From the build that should show the bug, so that another failure later is `other`."""
        repro = case.request.repro
        ended = [trial for trial in case.trials[label] if not _timed_out(trial)]
        if ended and not repro.header.reviewed:
            learned = self.learner.from_trial(repro, ended[-1])
            case.request = replace(case.request, repro=learned)

    def run(self, cases: Sequence[Case], span: Span) -> None:
        """On the build that should show each bug, and on the newest."""
        by_build: dict[str, list[Case]] = defaultdict(list)
        builds: dict[str, Candidate] = {}
        for case in cases:
            older = self._older(case, span)
            builds[older.slot] = older
            by_build[older.slot].append(case)
        for slot, group in by_build.items():
            self._once(builds[slot], group, span)
            for case in group:
                self._learn(case, builds[slot].label)
        self._once(span.newest, cases, span)
        self._once(span.oldest, [case for case in cases if not case.has_shown], span)
        self._repeat_passes(cases, span)

    def _repeat_passes(self, cases: Sequence[Case], span: Span) -> None:
        """A flaky bug must not be taken for a fixed one."""
        for _ in range(_PASSES_TO_CLOSE - 1):
            fixed = [c for c in cases if c.has_shown and c.outcome(span.newest.label) == "pass"]
            self._on(span.newest, fixed, lambda ran: len(ran) < _PASSES_TO_CLOSE, span.seconds)

    def retry_slow(self, cases: Sequence[Case], span: Span, budget: Budget) -> None:
        """What ran out of time gets three times as long, if the budget has room for that."""
        seconds = 3 * span.seconds
        newest = span.newest
        older = {build.slot: build for build in (self._older(case, span) for case in cases)}
        for candidate in (newest, *(older | {span.oldest.slot: span.oldest}).values()):
            ran = [case for case in cases if candidate.label in case.trials]
            if candidate is not newest:  # it adds nothing to a script that never ends today
                ran = [case for case in ran if not all(map(_timed_out, case.trials[newest.label]))]
            if budget.left >= seconds:
                self._on(candidate, ran, _is_first_timeout, seconds)
        self._repeat_passes(cases, span)
