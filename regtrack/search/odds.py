"""How many trials a claim needs."""

import math
from statistics import NormalDist

RARE = 0.3  # the least frequent bug that "does not reproduce" is meant to rule out


def confirmations(confidence: float) -> int:
    """Reruns on each side of a boundary.

    A bug of rate p fakes a boundary by showing r more times on one side and hiding r times on
    the other. That has chance (p * (1 - p)) ** r, which is at most 4 ** -r whatever p is.
    """
    return max(1, math.ceil(math.log(1 - confidence, 0.25)))


def passes_to_rule_out(rate: float, risk: float) -> int:
    """Passes in a row that a bug of this rate would give with at most this chance."""
    return 1 if rate >= 1 else math.ceil(math.log(risk) / math.log(1 - rate))


def least_rate(bugs: int, trials: int, confidence: float) -> float:
    """The one-sided Wilson lower bound of a rate."""
    z = NormalDist().inv_cdf(confidence)
    rate = bugs / trials
    spread = z * math.sqrt(rate * (1 - rate) / trials + z * z / (4 * trials**2))
    return (rate + z * z / (2 * trials) - spread) / (1 + z * z / trials)
