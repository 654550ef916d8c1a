"""What is known about each position of a line of builds."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

from regtrack.model.verdict import EVIDENCE, Sample, State, Verdict, settle


class Ledger:
    """The samples of each position, and the verdicts that follow from them."""

    def __init__(self, known: Mapping[int, Sequence[Sample]], here: str = "") -> None:
        """`here` is this machine. Another's samples guide a search, but confirm nothing."""
        self.samples = {place: list(samples) for place, samples in known.items() if samples}
        self._here = here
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
