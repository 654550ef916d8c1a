"""Whether two noisy series differ, from samples taken in pairs so that drift cancels."""

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

Answer = Literal["different", "same", "unknown"]
_MOST_PAIRS = 40
_MORE = 2


class Difference(NamedTuple):
    """Whether a number differs between two builds, and by how much."""

    answer: Answer
    change: float = 0  # 0.2 is a fifth more
    interval: tuple[float, float] | None = None


def _gap(old: float, new: float) -> float:
    """About the logarithm of their ratio, but defined for any two numbers."""
    return 2 * (new - old) / (abs(old) + abs(new)) if old != new else 0


def _share(gap: float) -> float:
    return 2 * gap / (2 - gap) if gap < 2 else 1e9


def estimate(pairs: Sequence[tuple[float, float]], risk: float) -> tuple[float, float, float]:
    """The Hodges-Lehmann estimate of the change, and its interval by Wilcoxon's signed ranks."""
    gaps = [_gap(*pair) for pair in pairs]
    n = len(pairs)
    means = sorted((a + b) / 2 for i, a in enumerate(gaps) for b in gaps[i:])
    spread = statistics.NormalDist().inv_cdf(1 - risk / 2) * math.sqrt(
        n * (n + 1) * (2 * n + 1) / 24
    )
    cut = max(int(len(means) / 2 - spread), 0)
    return _share(statistics.median(means)), _share(means[cut]), _share(means[-1 - cut])


def compare(
    sample: Callable[[], tuple[float, float] | None], threshold: float, risk: float, least: int = 6
) -> Difference:
    """Sample until the change is known to reach the threshold or not. None is out of time."""
    pairs: list[tuple[float, float]] = []
    while len(pairs) < _MOST_PAIRS and (pair := sample()):
        pairs.append(pair)
        if len(pairs) < least or (len(pairs) - least) % _MORE:
            continue
        change, low, high = estimate(pairs, risk)
        # The later the look, the less it asks beyond an interval that leaves out zero.
        margin = threshold / 2 * (1 - len(pairs) / _MOST_PAIRS)
        if abs(change) >= threshold and (low > margin or high < -margin):
            return Difference("different", change, (low, high))
        clear = len(pairs) == _MOST_PAIRS and abs(change) < threshold and high - low < 2 * threshold
        if clear or (-threshold < low and high < threshold):
            return Difference("same", change, (low, high))
    return Difference("unknown", *estimate(pairs, risk)[:1]) if pairs else Difference("unknown")
