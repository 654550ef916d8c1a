"""What is known about each position of a line of builds."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

Verdict = Literal["pass", "bug", "other", "skip", "unusable"]
EVIDENCE = ("pass", "bug")


class Sample(NamedTuple):
    verdict: Verdict
    cold: bool = True


class Ledger:
    def __init__(self, known: Mapping[int, Sequence[Sample]]) -> None:
        self.samples = {place: list(samples) for place, samples in known.items() if samples}

    def __contains__(self, place: object) -> bool:
        return place in self.samples

    def add(self, place: int, samples: Iterable[Sample]) -> None:
        self.samples.setdefault(place, []).extend(samples)

    def verdicts(self, place: int, *, cold: bool = False) -> list[Verdict]:
        """Those that count: a warm one is dropped once cold runs have failed to repeat it."""
        ran = [sample for sample in self.samples.get(place, ()) if sample.verdict != "unusable"]
        trusted = {sample.verdict for sample in ran if sample.cold}
        agreeing = [s for s in ran if s.verdict in trusted or not trusted]
        return [sample.verdict for sample in agreeing if sample.cold or not cold]

    def disagrees(self, place: int) -> bool:
        """Whether a warm run and the cold ones ended differently."""
        return len(self.verdicts(place)) < sum(s.verdict != "unusable" for s in self.samples[place])

    def state(self, place: int) -> Verdict:
        """One sighting of the bug outweighs any number of passes."""
        verdicts = self.verdicts(place)
        if "bug" in verdicts:
            return "bug"
        return "pass" if "pass" in verdicts else verdicts[-1] if verdicts else "unusable"

    def evidence(self) -> list[int]:
        return [place for place in sorted(self.samples) if self.state(place) in EVIDENCE]

    def boundaries(self) -> list[tuple[int, int]]:
        return [(a, b) for a, b in pairwise(self.evidence()) if self.state(a) != self.state(b)]

    def flaky(self) -> list[int]:
        return [place for place in self.samples if set(EVIDENCE) <= set(self.verdicts(place))]

    def rate(self) -> tuple[int, int]:
        """Sightings and trials, over the builds that gave both."""
        pooled = [verdict for place in self.flaky() for verdict in self.verdicts(place)]
        return pooled.count("bug"), pooled.count("bug") + pooled.count("pass")
