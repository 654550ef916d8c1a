"""How many trials a claim needs. No other module has a number of its own."""

import math
from statistics import NormalDist

CONFIDENCE = 0.95  # unless the user gives `bisect` another
RARE = 0.3  # the least frequent bug that "does not reproduce" is meant to rule out
RATE_TRIALS = 20  # from which the rate of a flaky bug is estimated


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


def passes_needed(bugs: int, trials: int, confidence: float = CONFIDENCE, builds: int = 2) -> int:
    """Passes in a row that rule out a flaky bug, which showed in `bugs` of `trials`.

    The risk is shared among those of the `builds` that a search may wrongly take for passing.
    Each gets a quarter of its share, since the rate comes from the builds that showed it most.
    """
    risk = (1 - confidence) / (math.log2(builds) + 2) / 4
    return passes_to_rule_out(least_rate(bugs, trials, confidence), risk)


def passes_if_unseen(confidence: float = CONFIDENCE) -> int:
    """Passes in a row that rule out a bug whose rate is unknown, since no new process showed it."""
    return passes_to_rule_out(RARE, 1 - confidence)


CONFIRMATIONS = confirmations(CONFIDENCE)
PASSES_IF_UNSEEN = passes_if_unseen()
