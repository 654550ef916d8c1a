"""The ladder of an ablation: one script run in many ways, each of which is a rung."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from regtrack.model.build import Build
from regtrack.model.judging import decide, judge
from regtrack.model.request import Instruments, Override, Request
from regtrack.model.results.findings import Rung
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import COLD_RUNS_TO_OVERRULE
from regtrack.support.budget import Budget
from regtrack.support.progress import Progress
from regtrack.trials.trials import Trials

NOT_APPLICABLE = "not applicable"
NOT_RUN = "not run"
# By the name of each rung: what it changes, or a sentence on why it does not apply.
Ways = Mapping[str, Override | str]
# torch's own errors for a setting or a backend that it does not know.
_UNKNOWN_TO_TORCH = ("does not exist", "Invalid backend", "config' has no attr")


@dataclass
class Ladder:
    """Runs rungs on one build, and keeps their outcomes in the order that they were tried."""

    trials: Trials
    progress: Progress
    budget: Budget
    build: Build
    request: Request
    signature: Signature | None
    rungs: dict[str, Rung] = field(default_factory=dict)
    is_flaky: bool = False  # some rung has both passed and shown the bug
    # Of a trial that showed the bug. With other random inputs, a rung might pass by luck.
    seed: int | None = None
    hasty: bool = False  # rungs may skip torch's teardown, since the bug shows before that

    def request_with(self, override: Override) -> Request:
        asked = Instruments(override=override, seed=self.seed, hasty=self.hasty)
        request = replace(self.request, instruments=asked)
        if override.off:  # then there is nothing to compare with eager, or to count
            others = tuple(name for name in request.oracles if name != "eager")
            request = request.without_oracles().with_header(oracle=others, limits={})
        return request

    def run(self, overrides: Sequence[Override]) -> list[Trial]:
        return self.trials.try_out(self.build, [self.request_with(each) for each in overrides])

    def outcome(self, trial: Trial) -> str:
        return judge(trial.failure, self.signature)

    def _telling(self, trials: Sequence[Trial]) -> Trial:
        """Of several trials of one rung, one that shows the bug if any does."""
        outcomes = [self.outcome(trial) for trial in trials]
        self.is_flaky |= {"bug", "pass"} <= set(outcomes)
        return trials[outcomes.index("bug")] if "bug" in outcomes else trials[0]

    def repeated(self, override: Override, trials: Sequence[Trial], passes: int = 1) -> Trial:
        """Add to a rung's trials until one shows the bug, or enough pass to rule it out."""
        ran = list(trials)
        while self.outcome(self._telling(ran)) == "pass":
            owed = (COLD_RUNS_TO_OVERRULE if self.is_flaky else passes) - len(ran)
            if owed <= 0 or not self.budget.allows_more():
                break
            unseeded = replace(self, seed=None)
            ran += unseeded.run([override] * min(owed, self.trials.width(self.request)))
        return self._telling(ran)

    def record(self, name: str, outcome: str, detail: str = "") -> None:
        self.rungs[name] = Rung(name, outcome, detail)
        self.progress.say(f"  {name:<48} {outcome}")

    def record_trial(self, name: str, trial: Trial) -> None:
        outcome, why = decide(trial.failure, self.signature)
        detail = why.summary() if why else ""
        if outcome == "other" and any(words in detail for words in _UNKNOWN_TO_TORCH):
            self.record(name, NOT_APPLICABLE, "this build has no such setting")
        else:
            self.record(name, outcome, detail)

    def climb(self, ways: Ways, passes: int = 1) -> dict[str, Trial]:
        """Try these rungs, as many at once as can run. Returns the telling trial of each."""
        pending = []
        for name, way in ways.items():
            if isinstance(way, Override):
                self.rungs[name] = Rung(name, NOT_RUN, "the budget ran out")
                pending.append((name, way))
            else:
                self.record(name, NOT_APPLICABLE, way)
        ran = {}
        width = self.trials.width(self.request)
        while pending and self.budget.allows_more():
            batch, pending = pending[:width], pending[width:]
            for (name, way), trial in zip(batch, self.run([w for _, w in batch]), strict=True):
                ran[name] = self.repeated(way, [trial], passes)
                self.record_trial(name, ran[name])
        return ran
