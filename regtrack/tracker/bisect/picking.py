"""Which position to try next."""

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import groupby


def middle(
    places: Sequence[int], tried: Container[int], cheap: Callable[[int], bool]
) -> int | None:
    """The middle of the longest untried run, or a cheap position near it."""
    runs = [list(run) for done, run in groupby(places, lambda place: place in tried) if not done]
    if not runs:
        return None
    run = max(runs, key=len)
    centre = len(run) // 2
    near = sorted(range(len(run) // 4, len(run) - len(run) // 4), key=lambda n: abs(n - centre))
    return next((run[n] for n in near if cheap(run[n])), run[centre])


def spread(size: int, count: int) -> list[int]:
    """Up to `count` inner positions, each halving the widest stretch that is left."""
    chosen: list[int] = []
    while len(chosen) < count and (place := middle(range(1, size - 1), chosen, lambda _: False)):
        chosen.append(place)
    return chosen


def dividing(places: Sequence[int], count: int) -> list[int]:
    """`count` of these positions, which cut them into stretches of about equal length."""
    return sorted({places[n * len(places) // (count + 1)] for n in range(1, count + 1)})


def inward(end: int, other_end: int) -> Iterator[int]:
    """Steps of growing length from one end towards the other."""
    step = 1
    direction = 1 if other_end > end else -1
    while step < abs(other_end - end):
        yield end + direction * step
        step *= 2
