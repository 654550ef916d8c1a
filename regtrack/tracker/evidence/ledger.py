"""What is known of each build in a row, and what a transition between two must rest on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.verdict import Verdict, settle
from regtrack.tracker.model.sample import EVIDENCE, Sample, State


@dataclass(frozen=True)
class Standard:
    """How sure a claim must be."""

    confidence: float = odds.CONFIDENCE
    repeat: int = 1  # passes before any build counts as passing
    builds: int = 2  # in the row that is searched

    @property
    def per_side(self) -> int:
        """The fewest trials on each side of a boundary: one to choose it, and its confirmations."""
        return 1 + odds.confirmations(self.confidence)


class Ledger:
    """The samples of each position, and the verdicts that follow from them.

    `here` is one machine. Another's samples guide a search, but confirm nothing.
    """

    def __init__(
        self, known: Mapping[int, Sequence[Sample]], here: str, standard: Standard
    ) -> None:
        self.samples = {place: list(samples) for place, samples in known.items() if samples}
        self._here = here
        self._standard = standard
        self._verdicts: dict[int, Verdict] = {}

    def __contains__(self, place: object) -> bool:
        return place in self.samples

    def add(self, place: int, samples: Iterable[Sample]) -> None:
        self.samples.setdefault(place, []).extend(samples)
        self._verdicts.pop(place, None)

    def verdict(self, place: int) -> Verdict:
        if place not in self._verdicts:
            self._verdicts[place] = settle(self.samples.get(place, ()), self._here)
        return self._verdicts[place]

    def state(self, place: int) -> State:
        return self.verdict(place).outcome

    def _is_own(self, sample: Sample) -> bool:
        return sample.machine == self._here and not sample.outdated

    def proofs(self, place: int, *, cold: bool = False) -> int:
        """How many of this machine's trials count, and give evidence."""
        counted = (self.samples[place][number] for number in self.verdict(place).counted)
        return sum(
            s.outcome in EVIDENCE and self._is_own(s) and (s.cold or not cold) for s in counted
        )

    def hearsay(self, place: int) -> bool:
        """Whether only other machines, or an older worker, have tried it."""
        return all(not self._is_own(s) and s.outcome != "unusable" for s in self.samples[place])

    def disagrees(self, place: int) -> bool:
        return self.verdict(place).overruled

    def evidence(self) -> list[int]:
        return [place for place in sorted(self.samples) if self.state(place) in EVIDENCE]

    def boundaries(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in pairwise(self.evidence()) if self.state(a) != self.state(b)]

    def flaky(self) -> list[int]:
        return [p for p in self.samples if self.verdict(p).flaky and not self.hearsay(p)]

    def rate(self) -> tuple[int, int]:
        """Sightings and trials, over the builds that gave both."""
        verdicts = [*map(self.verdict, self.flaky())]
        return sum(v.bugs for v in verdicts), sum(v.bugs + v.passes for v in verdicts)

    @property
    def passes_needed(self) -> int:
        """The passes that show a build not to have the bug, at the rate at which it has shown."""
        standard = self._standard
        least = max(standard.repeat, standard.per_side)
        bugs, trials = self.rate()
        if not bugs:
            return least
        return max(least, odds.passes_needed(bugs, trials, standard.confidence, standard.builds))

    def owed(self, place: int) -> int:
        """Trials still needed before this side of a boundary may be reported."""
        is_pass = self.state(place) == "pass"
        in_all = self.passes_needed if is_pass else self._standard.per_side
        in_new_processes = odds.confirmations(self._standard.confidence)
        return max(in_all - self.proofs(place), in_new_processes - self.proofs(place, cold=True), 0)

    def differ(self, first: int, second: int) -> bool:
        """Whether it is confirmed that one of two builds has the bug and the other does not."""
        is_opposite = {self.state(first), self.state(second)} == set(EVIDENCE)
        return is_opposite and not (self.owed(first) or self.owed(second))
