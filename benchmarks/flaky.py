"""How often a simulated search of 60 builds places a bug that shows only in some runs."""

import argparse
import random
import statistics
from collections import Counter

from regtrack.model.verdict import Sample
from regtrack.search.line import Line, Policy, search

BUILDS = 60


def simulate(chance: random.Random, rate: float) -> tuple[str, int]:
    """Whether one search was right, wrong or gave no answer, and how many trials it took."""
    edge, fixed = chance.randrange(1, BUILDS), chance.random() < 0.5

    def probe(place: int, count: int, cold: bool) -> list[Sample]:
        odds = rate * ((place >= edge) != fixed)
        return [Sample("bug" if chance.random() < odds else "pass", cold) for _ in range(count)]

    found = search(Line(BUILDS, probe), Policy())
    placed = [(boundary.before, boundary.after) for boundary in found.boundaries]
    verdict = "right" if placed == [(edge - 1, edge)] else "wrong" if placed else "no answer"
    return verdict, sum(map(len, found.ledger.samples.values()))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    chance = random.Random(1)
    for rate in (0.7, 0.5, 0.3):
        verdicts, trials = zip(*(simulate(chance, rate) for _ in range(2000)), strict=True)
        shares = ", ".join(
            f"{n / len(verdicts):.1%} {v}" for v, n in Counter(verdicts).most_common()
        )
        print(
            f"in {rate:.0%} of runs: {shares}; a median of {statistics.median(trials):.0f} trials"
        )


if __name__ == "__main__":
    main()
