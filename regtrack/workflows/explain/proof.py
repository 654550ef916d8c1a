"""From functions that seem to cure a bug to the smallest patch that does, and its checks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from regtrack.model.build import Build
from regtrack.model.repro import Repro
from regtrack.model.request import Instruments
from regtrack.model.results.findings import Regressions
from regtrack.search.cures import CureSearch, Effect
from regtrack.support.progress import Progress
from regtrack.transplant import hunks
from regtrack.transplant.hunks import Hunk
from regtrack.transplant.modules import Place
from regtrack.transplant.transplant import Donor, Transplant
from regtrack.workflows.explain.experiments import Experiments, OutOfTimeError, Run
from regtrack.workflows.explain.regressions import regressions


@dataclass(frozen=True)
class Cure:
    transplant: Transplant
    reverse: str  # the passing build's outcome with the change taken back
    minimal: bool
    checked: Regressions | None = None


@dataclass
class Prover:
    trials: Experiments
    progress: Progress
    failing: Build
    passing: Build
    forward: Donor
    backward: Donor
    doubt: Callable[[Run], str]  # why a run is no cure, or an empty string
    passes: int  # runs of the real patch that a proof takes
    corpus: Sequence[Repro]

    def _needed_hunks(self, places: frozenset[Place]) -> tuple[list[Hunk], bool]:
        groups = [
            tuple(group)
            for place in sorted(places)
            for group in hunks.hunks_of(self.forward, place)
        ]

        def test(sets: list[frozenset[tuple[Hunk, ...]]]) -> list[Effect[tuple[Hunk, ...]]]:
            parts = [
                hunks.partial(self.forward, [hunk for group in chosen for hunk in group])
                for chosen in sets
            ]
            runs = iter(self.trials.grafted(self.failing, [part for part in parts if part]))
            return [
                Effect("flipped" if part and not self.doubt(next(runs)) else "broken")
                for part in parts
            ]

        # Large hunks, and those that only take code away, are the first to be dropped.
        ranked = sorted(
            groups, key=lambda group: (not any(h.new for h in group), sum(h.size for h in group))
        )
        search, minimal = CureSearch(ranked, test, lambda _: [], self.trials.width), False
        with suppress(OutOfTimeError):
            minimal = bool(search.minimise(frozenset(groups)))
        return [hunk for group in search.best for hunk in group], minimal

    def _reverse(self, places: frozenset[Place], needed: list[Hunk]) -> str:
        ways = [
            *filter(None, [hunks.undone(self.forward, self.backward, needed)]),
            Transplant(self.backward, places),
        ]
        outcomes = [run.outcome for run in self.trials.anyway(self.passing, ways)]
        return "bug" if "bug" in outcomes else outcomes[-1]

    def trimmed(self, places: frozenset[Place]) -> Cure:
        """Down to the hunks and helpers that it needs."""
        needed, minimal = self._needed_hunks(places)
        full, lean = (hunks.partial(self.forward, needed, lean=lean) for lean in (False, True))
        assert full and lean
        spare = len(lean.places) < len(full.places) and not hunks.strange_attributes(lean)
        best = (
            lean if spare and not self.doubt(self.trials.anyway(self.failing, [lean])[0]) else full
        )
        return Cure(best, self._reverse(places, needed), minimal)

    def objection(self, cure: Cure) -> tuple[str, Regressions | None]:
        """Why the patch must not be shipped, or an empty string."""
        transplant = cure.transplant
        self.progress.say("Running the patch in new processes")
        plain = replace(self.trials.request, cold=True, instruments=Instruments())
        resolving = replace(
            plain, instruments=Instruments(resolve=tuple(hunks.new_names(transplant)))
        )
        runs = self.trials.patched(
            self.failing, transplant, [resolving, *[plain] * (self.passes - 1)]
        )
        if doubt := next(filter(None, map(self.doubt, runs)), ""):
            return f"as a patch {doubt}", None
        if missing := [
            *(runs[0].seen.unresolved if runs[0].seen else ()),
            *hunks.strange_attributes(transplant),
        ]:
            return f"it uses {', '.join(missing[:4])}, which {self.failing.label} lacks", None
        self.progress.say("Running the regression set on the patched build")
        checked = regressions(self.trials, self.failing, transplant, self.corpus)
        return f"it breaks {', '.join(checked.broken[:3])}" * bool(checked.broken), checked
