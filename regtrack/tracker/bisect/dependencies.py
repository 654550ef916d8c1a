"""Is it torch at all? Make the other packages equal across a boundary, and see what changes."""

from dataclasses import dataclass, replace

from regtrack.tracker.bisect.axis import Change
from regtrack.tracker.builds.layers import allows
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.prober import Prober
from regtrack.tracker.model.bisection import Transition
from regtrack.tracker.model.machine import GPU_LIBRARIES, Differences, differing
from regtrack.tracker.model.sample import EVIDENCE


def packages_across(prober: Prober, change: Change[Transition]) -> Differences:
    """The packages whose versions differ between the two sides."""
    before = prober.shown(change.before)
    after = prober.shown(change.after)
    if not (before and after and before.environment.key and after.environment.key):
        return {}
    return differing(before.environment, after.environment, prober.request.device)


@dataclass(frozen=True)
class Swaps:
    """Runs one side of a boundary with the other side's versions of some packages."""

    prober: Prober
    provider: Provider
    repeats: int  # trials that a flipped outcome must last for

    def _outcome(self, side: Point, versions: dict[str, str]) -> str:
        """With these versions in place of its own. Empty if they only make it flaky."""
        prober = self.prober
        forced = tuple(f"{name}=={version}" for name, version in sorted(versions.items()))
        swapped = replace(side, label=f"{side.label} with {' '.join(forced)}", forced=forced)
        if not prober.known(swapped) or prober.is_hearsay(swapped):
            prober.probe(swapped, cold=True)
        flipped = prober.state(swapped) in EVIDENCE and prober.state(swapped) != prober.state(side)
        owed = self.repeats - len(prober.known(swapped))
        if flipped and owed > 0:
            prober.probe(swapped, owed, cold=True)
        if prober.verdict(swapped).flaky and not prober.verdict(side).flaky:
            return ""
        return prober.state(swapped)

    def _culprits(self, side: Point, versions: dict[str, str]) -> list[str] | None:
        """Those that flip the outcome. None when the side cannot be run with them."""
        outcome = self._outcome(side, versions)
        if outcome not in EVIDENCE:
            return None
        if outcome == self.prober.state(side):
            return []
        if len(versions) == 1:
            return list(versions)
        alone = [
            name for name in versions if self._outcome(side, {name: versions[name]}) == outcome
        ]
        return alone or list(versions)

    def _is_worth_swapping(self, name: str, change: Change[Transition]) -> bool:
        if name.startswith(GPU_LIBRARIES):  # torch is linked against these
            return False
        request = self.prober.request
        if name != "triton" or request.device != "cpu":
            return True
        # On a CPU, Inductor compiles with Triton only on request. Its import can still fail.
        failure = self.prober.failure(change.after if change.trend == "up" else change.before)
        if failure is None or not failure.chain:
            return True
        return "triton" in f"{request.repro.source} {failure.chain}".lower()

    def weigh(self, change: Change[Transition]) -> Differences:
        """Fill in the transition. Returns the packages, free to be equal, that alone made it."""
        transition = change.result
        differences = packages_across(self.prober, change)
        transition.differing = dict(differences)
        pending = {
            name: (was, now)
            for name, (was, now) in differences.items()
            if was and now and self._is_worth_swapping(name, change)
        }
        for side, other in ((change.before, 1), (change.after, 0)):
            if not pending:
                return {}
            with side.open(self.provider) as build:
                theirs = {name: versions[other] for name, versions in pending.items()}
                free = {name: each for name, each in theirs.items() if allows(build, name, each)}
            culprits = self._culprits(side, free) if free else None
            if culprits:
                return {name: differences[name] for name in culprits}
            if culprits is not None:
                transition.held |= free
                for name in free:
                    del pending[name], transition.differing[name]
        # What each wheel pins comes with it, so the transition stands whoever is to blame.
        if pending:
            pinned = {name: now for name, (_, now) in pending.items()}
            transition.blamed = self._culprits(change.before, pinned) or []
        return {}
