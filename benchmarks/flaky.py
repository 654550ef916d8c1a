"""How often a simulated search of 60 builds places a bug that shows only in some runs."""

import argparse
import random
import statistics
from collections import Counter

from tests.support.simulations import flaky_search


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    chance = random.Random(1)
    for rate in (0.7, 0.5, 0.3):
        verdicts, trials = zip(*(flaky_search(chance, rate) for _ in range(2000)), strict=True)
        shares = ", ".join(
            f"{n / len(verdicts):.1%} {v}" for v, n in Counter(verdicts).most_common()
        )
        print(
            f"in {rate:.0%} of runs: {shares}; a median of {statistics.median(trials):.0f} trials"
        )


if __name__ == "__main__":
    main()
