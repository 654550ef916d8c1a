"""The cheap trials of a sweep. They go build by build, so that each is installed once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from regtrack.model.build import Build, Candidate, public
from regtrack.model.judging import decide
from regtrack.model.request import Request
from regtrack.model.results.sweep import Swept
from regtrack.model.trial import Trial
from regtrack.model.verdict import State, settle
from regtrack.support.errors import RegtrackError
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.trials.finder import Finder
from regtrack.trials.learning import learn_signature, reported_build
from regtrack.trials.trials import Trials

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


@dataclass
class FirstPass:
    """Runs what the database does not hold yet."""

    trials: Trials
    finder: Finder
    outputs: Outputs
    progress: Progress
    oldest: Candidate
    newest: Candidate
    seconds: float

    def _stored(self, case: Case, candidate: Candidate) -> list[Trial]:
        """A timeout counts too, though it was under another limit than today's."""
        request, build = case.request, self.finder.provider.installed(candidate)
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
            with self.finder.provider.use(candidate) as build:
                self._run(build, candidate.label, owing, seconds)
        except RegtrackError as error:
            for case in owing:
                case.trouble = str(error)
        self.trials.cool()

    def _once(self, candidate: Candidate, cases: Sequence[Case]) -> None:
        self._on(candidate, cases, lambda trials: not trials, self.seconds)

    def _older(self, case: Case) -> Candidate:
        """The reported build, as near as the range of the sweep allows."""
        reported = reported_build(self.finder.resolver, Progress(), case.request.repro)
        within = reported and public(self.oldest) <= public(reported) < public(self.newest)
        return reported if reported and within else self.oldest

    def _learn(self, case: Case, label: str) -> None:
        """From the build that should show the bug, so that another failure later is `other`."""
        repro = case.request.repro
        ended = [trial for trial in case.trials[label] if not _timed_out(trial)]
        if ended and not repro.header.reviewed:
            learned = learn_signature(self.outputs, Progress(), repro, ended[-1])
            case.request = replace(case.request, repro=learned)

    def run(self, cases: Sequence[Case]) -> None:
        """On the build that should show each bug, and on the newest."""
        by_build: dict[str, list[Case]] = defaultdict(list)
        builds: dict[str, Candidate] = {}
        for case in cases:
            older = self._older(case)
            builds[older.slot] = older
            by_build[older.slot].append(case)
        for slot, group in by_build.items():
            self._once(builds[slot], group)
            for case in group:
                self._learn(case, builds[slot].label)
        self._once(self.newest, cases)
        self._once(self.oldest, [case for case in cases if not case.has_shown])
        everywhere = {**builds, self.oldest.slot: self.oldest, self.newest.slot: self.newest}
        for candidate in everywhere.values():
            ran = [case for case in cases if candidate.label in case.trials]
            self._on(candidate, ran, _is_first_timeout, 3 * self.seconds)
        for _ in range(_PASSES_TO_CLOSE - 1):  # a flaky bug must not be taken for a fixed one
            fixed = [c for c in cases if c.has_shown and c.outcome(self.newest.label) == "pass"]
            self._on(
                self.newest, fixed, lambda trials: len(trials) < _PASSES_TO_CLOSE, self.seconds
            )
