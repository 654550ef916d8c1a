"""Whether a changed script or setting still has the bug, by trials that are not stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from regtrack.support.budget import Budget
from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Outcome
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial


class Settled(NamedTuple):
    """What some trials of one experiment came to."""

    trial: Trial  # one that shows the bug, if any does
    is_confirmed: bool  # false for a pass that the budget left with too few trials


@dataclass
class Experimenter:
    """Repeats experiments on one build as often as the bug's rate there demands."""

    trials: Trials
    budget: Budget
    build: Build
    signature: Signature | None
    _bugs: int = 0  # this and the next are over the experiments that both passed and failed
    _runs: int = 0

    @property
    def is_flaky(self) -> bool:
        return bool(self._bugs)

    @property
    def passes_needed(self) -> int:
        return odds.passes_needed(self._bugs, self._runs) if self._bugs else odds.CONFIRMATIONS

    def outcome(self, trial: Trial) -> Outcome:
        return judge(trial.failure, self.signature)

    def _more(self, request: Request, owed: int) -> list[Trial]:
        """With other random inputs, or they would all pass by the same luck."""
        asked = request.instruments and msgspec.structs.replace(request.instruments, seed=None)
        count = min(owed, self.trials.width(request))
        return self.trials.try_out(self.build, [replace(request, instruments=asked)] * count)

    def _reading(self, ran: Sequence[Trial], needed: int) -> Settled:
        outcomes = [self.outcome(trial) for trial in ran]
        if "bug" not in outcomes:
            return Settled(ran[0], outcomes[0] != "pass" or outcomes.count("pass") >= needed)
        if "pass" in outcomes:
            self._bugs += outcomes.count("bug")
            self._runs += outcomes.count("bug") + outcomes.count("pass")
        return Settled(ran[outcomes.index("bug")], True)

    def _until_shown(self, request: Request, ran: list[Trial], needed: int) -> list[Trial]:
        while {self.outcome(trial) for trial in ran} == {"pass"}:
            if len(ran) >= needed or not self.budget.allows_more():
                break
            ran += self._more(request, needed - len(ran))
        return ran

    def baseline(self, request: Request, first: Sequence[Trial]) -> Settled:
        """The script as it is written. If it has the bug, this also learns how often that shows."""
        ran = self._until_shown(request, list(first), odds.PASSES_IF_UNSEEN)
        while {"bug", "pass"} <= {self.outcome(trial) for trial in ran}:
            if len(ran) >= odds.RATE_TRIALS or not self.budget.allows_more():
                break
            ran += self._more(request, odds.RATE_TRIALS - len(ran))
        return self._reading(ran, odds.PASSES_IF_UNSEEN)

    def settle(self, request: Request, first: Trial) -> Settled:
        """Add to a first trial until one shows the bug, or enough pass to rule it out."""
        needed = self.passes_needed
        return self._reading(self._until_shown(request, [first], needed), needed)

    def glance(self, request: Request, first: Trial) -> Trial:
        """For one step of a search, in which one pass will do unless the bug is flaky."""
        return self.settle(request, first).trial if self.is_flaky else first
