"""The ladder of an ablation: one script run in many ways, each of which is a rung."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from regtrack.support.progress import Progress
from regtrack.tools.ablate.result import Rung
from regtrack.tracker.evidence.experiments import Experimenter
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.request import Instruments, Override, Request
from regtrack.tracker.model.trial import Trial

NOT_APPLICABLE = "not applicable"
NOT_RUN = "not run"
# By the name of each rung: what it changes, or a sentence on why it does not apply.
Ways = Mapping[str, Override | str]
# torch's own errors for a setting or a backend that it does not know.
_UNKNOWN_TO_TORCH = ("does not exist", "Invalid backend", "config' has no attr")


@dataclass
class Ladder:
    """Runs rungs on one build, and keeps their outcomes in the order that they were tried."""

    experimenter: Experimenter
    progress: Progress
    request: Request
    rungs: dict[str, Rung] = field(default_factory=dict)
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

    def run(self, requests: Sequence[Request]) -> list[Trial]:
        return self.experimenter.trials.try_out(self.experimenter.build, requests)

    def record(self, name: str, outcome: str, detail: str = "") -> None:
        self.rungs[name] = Rung(name, outcome, detail)
        self.progress.say(f"  {name:<48} {outcome}")

    def record_trial(self, name: str, trial: Trial) -> None:
        outcome, why = decide(trial.failure, self.experimenter.signature)
        error = why.root.first_line if why and why.root else ""
        if outcome == "other" and any(words in error for words in _UNKNOWN_TO_TORCH):
            self.record(name, NOT_APPLICABLE, "this build has no such setting")
        else:
            self.record(name, outcome, why.summary() if why else "")

    def climb(self, ways: Ways) -> dict[str, Trial]:
        """Try these rungs, as many at once as can run. Returns the telling trial of each."""
        pending = {}
        for name, way in ways.items():
            if isinstance(way, Override):
                self.rungs[name] = Rung(name, NOT_RUN, "the budget ran out")
                pending[name] = self.request_with(way)
            else:
                self.record(name, NOT_APPLICABLE, way)
        ran = {}
        width = self.experimenter.trials.width(self.request)
        while pending and self.experimenter.budget.allows_more():
            batch = {name: pending.pop(name) for name in [*pending][:width]}
            for name, first in zip(batch, self.run([*batch.values()]), strict=True):
                trial, is_confirmed = self.experimenter.settle(batch[name], first)
                if is_confirmed:
                    ran[name] = trial
                    self.record_trial(name, trial)
                else:
                    self.record(name, NOT_RUN, "the budget ran out with its pass unconfirmed")
        return ran
