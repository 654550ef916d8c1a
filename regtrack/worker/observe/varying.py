"""Other values for a function's tensors, chosen to turn its branches and to make its sizes small.

Shapes stay as they are. Only what is data changes.
"""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, Iterator, NamedTuple

_LARGE = 1000
_SMALL_COUNTS = (0, 1, 2)


class Variation(NamedTuple):
    """One way to change a tensor."""

    name: str
    change: Callable[[Any], Any]
    is_finite: bool = True


def _first(count: int, chosen: Any, rest: Any, tensor: Any, *, rows: bool) -> Any:
    """The first `count` elements or rows are `chosen`, and all others are `rest`."""
    made = tensor.new_full(tensor.shape, rest)
    (made if rows and made.dim() else made.view(-1))[:count] = chosen
    return made


def _firsts(high: Any, low: Any) -> Iterator[Variation]:
    """A mask over such a tensor keeps 0, 1 or 2 of its elements, whichever way it compares."""
    for count in _SMALL_COUNTS:
        for chosen, rest in ((high, low), (low, high)):
            for unit in ("elements", "rows") if count else ("elements",):
                change = functools.partial(_first, count, chosen, rest, rows=unit == "rows")
                yield Variation(f"{count} {unit} of {chosen} among {rest}", change)


def _spoiled(value: float, tensor: Any) -> Any:
    made = tensor.contiguous().clone()
    made.view(-1)[-1:] = value
    return made


def variations(tensor: Any) -> Iterator[Variation]:
    if str(tensor.dtype) == "torch.bool":
        yield Variation("the opposite", lambda t: ~t)
        yield from _firsts(True, False)
    elif tensor.is_floating_point() or tensor.is_complex():
        for factor in (0, -1, 0.001, 0.1, 10, _LARGE):
            yield Variation(f"times {factor}", lambda t, factor=factor: t * factor)  # type: ignore[misc]
        yield Variation("all positive", lambda t: (t.abs() + 0.5).to(t.dtype))
        yield Variation("all negative", lambda t: (-t.abs() - 0.5).to(t.dtype))
        yield from _firsts(_LARGE, -_LARGE)
        yield from _firsts(1, 0)
        for value in (math.nan, math.inf):
            yield Variation(f"one {value}", functools.partial(_spoiled, value), is_finite=False)
    else:
        values = (2, 3, 100, -1, -100) if tensor.dtype.is_signed else (2, 3, 100)
        for value in values:
            yield Variation(f"all {value}", lambda t, value=value: t.new_full(t.shape, value))  # type: ignore[misc]
        yield Variation("one more", lambda t: t + 1)
        yield from _firsts(1, 0)
