"""From functions that seem to cure a bug to the smallest patch that does, and its checks."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from regtrack.support.progress import Progress
from regtrack.tools.explain import hunks
from regtrack.tools.explain.cures import CureSearch, Effect
from regtrack.tools.explain.experiments import Ended, Experiments, OutOfTimeError
from regtrack.tools.explain.hunks import Hunk
from regtrack.tools.explain.regressions import regressions
from regtrack.tools.explain.result import Regressions
from regtrack.tracker.grafting.modules import Place
from regtrack.tracker.grafting.transplant import Donor, Transplant
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Instruments

_Choice = frozenset[tuple[Hunk, ...]]  # of groups of hunks; a group is kept or dropped whole


@dataclass(frozen=True)
class Cure:
    """A transplant under which the failing build passes."""

    transplant: Transplant
    reverse: str  # the passing build's outcome with the change taken back
    minimal: bool
    checked: Regressions | None = None


@dataclass
class Prover:
    """Trims a cure to the changes that it needs, and checks that it does no harm."""

    trials: Experiments
    progress: Progress
    failing: Build
    passing: Build
    forward: Donor  # gives the passing build's code to the failing build
    backward: Donor  # and the other way
    doubt: Callable[[Ended], str]  # why a run is no cure, or an empty string
    passes: int  # runs of the real patch that a proof takes
    corpus: Sequence[Repro]

    def _curing(self, choices: Sequence[Collection[Hunk]]) -> list[Transplant | None]:
        """For each choice of hunks, the transplant with the fewest helpers that cures, if any."""
        found: list[Transplant | None] = [None] * len(choices)
        tried: list[list[Place]] = [[] for _ in choices]
        for lean in (True, False):
            parts = {
                n: part
                for n, chosen in enumerate(choices)
                if not found[n]
                and (part := hunks.partial(self.forward, chosen, lean=lean))
                and part.places != tried[n]
            }
            runs = self.trials.grafted(self.failing, [*parts.values()])
            for (n, part), run in zip(parts.items(), runs, strict=True):
                tried[n] = part.places
                if not self.doubt(run):
                    found[n] = part
        return found

    def _reverse(self, needed: list[Hunk]) -> str:
        """The passing build's outcome with these hunks taken out of it.

        Three ways of taking them out are tried. A function that only moved to another file goes
        back there.
        """
        places = {hunk.place for hunk in needed}
        places |= {home for place in places for home in self.backward.moved(place)}
        ways = [
            hunks.undone(self.forward, self.backward, needed),
            Transplant(self.backward, places, lean=True),
            Transplant(self.backward, places),
        ]
        outcomes = []
        for way in {way.diff(): way for way in ways if way}.values():
            outcomes.append(self.trials.anyway(self.passing, [way])[0].outcome)
            if outcomes[-1] == "bug":
                return "bug"
        return "pass" if "pass" in outcomes else outcomes[-1]

    def trimmed(self, places: frozenset[Place], focus: Mapping[Place, list[list[Hunk]]]) -> Cure:
        """The cure of these functions, cut down to the hunks and helpers that it needs.

        Where some of a function's hunks are already known to be enough, `focus` has them.
        """
        groups = [
            tuple(group)
            for place in sorted(places)
            for group in focus.get(place) or hunks.hunks_of(self.forward, place)
        ]
        cures: dict[_Choice, Transplant | None] = {}

        def test(sets: list[_Choice]) -> list[Effect[tuple[Hunk, ...]]]:
            cures.update(zip(sets, self._curing([[*chain(*each)] for each in sets]), strict=True))
            return [Effect("flipped" if cures[each] else "broken") for each in sets]

        # Large hunks, and those that only take code away, are the first to be dropped.
        ranked = sorted(
            groups, key=lambda group: (not any(h.new for h in group), sum(h.size for h in group))
        )
        search = CureSearch(ranked, test, lambda _: [], self.trials.width)
        minimal = False
        with suppress(OutOfTimeError):
            minimal = bool(search.minimise(frozenset(groups)))
            if search.best not in cures:
                test([search.best])
        needed = [*chain(*search.best)]
        best = cures.get(search.best)
        if not best or hunks.strange_attributes(best):
            best = hunks.partial(self.forward, needed) or Transplant(self.forward, places)
        return Cure(best, self._reverse(needed), minimal)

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
        unresolved = runs[0].seen.unresolved if runs[0].seen else []
        if missing := unresolved + hunks.strange_attributes(transplant):
            return f"it uses {', '.join(missing[:4])}, which {self.failing.label} lacks", None
        self.progress.say("Running the regression set on the patched build")
        checked = regressions(self.trials, (self.failing, self.passing), transplant, self.corpus)
        if checked.broken:
            return f"it breaks {', '.join(checked.broken[:3])}", checked
        return "", checked
