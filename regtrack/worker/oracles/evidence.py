"""The further eager runs by which a difference is told from rounding or from chance."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Dict, Optional

from .closeness import bits, same
from .isolation import Conditions
from .reach import CannotJudge
from .snapshots import Snapshot

_REDUCED = {"half", "bfloat16", "float16", "autocast"}  # names in code that lowers the precision
_OTHER_DRAWS = 4  # eager runs under other seeds
# Runs the call in eager under some conditions, and returns its results by name.
Values = Callable[[Conditions], Optional[Dict[str, Any]]]


def _data(value: Any) -> Any:
    """A snapshot's elements as float64, or None for any other value."""
    return value.data.double() if isinstance(value, Snapshot) and value.data is not None else None


def _distance(a: Any, b: Any) -> float | None:
    """The mean absolute difference, or None if the two cannot be compared."""
    if type(a) in (int, float) and type(b) in (int, float):
        return float(abs(a - b))
    a = _data(a)
    b = _data(b)
    if a is None or b is None or a.shape != b.shape:
        return None
    return float((a - b).abs().nan_to_num(0, 0, 0).mean())


class Precision:
    """What a call's inputs and surroundings say of the arithmetic that it may use."""

    def __init__(self, torch: Any, before: dict[str, Any], names: set[str]) -> None:
        tensors = [each for each in before.values() if isinstance(each, Snapshot)]
        widths = [bits(torch, each.dtype) for each in tensors]
        cast = _autocasts(torch)
        on_gpu = any(each.device == "cuda" for each in tensors)
        self.tf32 = on_gpu and _uses_tf32(torch, names)
        if cast or self.tf32 or names & _REDUCED:
            widths.append(16)
        elif "float" in names or "float32" in names or 64 not in widths:
            widths.append(32)
        self.bits = min(widths)  # of the narrowest float that it may compute in
        self.largest_input = max(
            (each.data.numel() for each in tensors if each.data is not None), default=0
        )


def _autocasts(torch: Any) -> bool:
    return bool(torch.is_autocast_enabled() or torch.is_autocast_enabled("cpu"))


def _uses_tf32(torch: Any, names: set[str]) -> bool:
    """Whether TF32 may be used. It is on by default for convolutions, and off for products."""
    try:
        products = torch.backends.cuda.matmul.allow_tf32
        convolutions = torch.backends.cudnn.allow_tf32
    except RuntimeError:  # the script chose through the newer `fp32_precision`
        return True
    return bool(products or (convolutions and any("conv" in name.lower() for name in names)))


class Evidence:
    """The further eager runs of one call, each made only when a comparison first needs it.

    `want` has eager's own results, and `drew` says that the call drew random numbers.
    """

    def __init__(
        self, precision: Precision, values: Values, want: dict[str, Any], *, drew: bool
    ) -> None:
        self.bits = precision.bits
        self.largest_input = precision.largest_input
        self.tf32 = precision.tf32
        self._values = values
        self._want = want
        self._drew = drew
        self._runs: dict[Conditions, dict[str, Any]] = {}

    def _value(self, name: str, conditions: Conditions) -> Any:
        if conditions not in self._runs:
            self._runs[conditions] = {}
            with contextlib.suppress(CannotJudge, Exception):
                self._runs[conditions] = self._values(conditions) or {}
        return self._runs[conditions].get(name)

    def exact(self, name: str) -> Any:
        """The result as computed in float64, or None if that cannot be had."""
        exact = self._value(name, Conditions(wide=True))
        want = self._want[name]
        distance = _distance(exact, want)
        values = _data(want)
        if self._drew and distance and values is not None:
            scale = float(values.abs().nan_to_num(0, 0, 0).mean())
            return None if distance > 0.05 * scale else exact  # float64 may draw other numbers
        return exact

    def nudged(self, name: str) -> list[Any]:
        """The result for two slightly changed inputs, which shows how sensitive it is."""
        return [self._value(name, Conditions(wide=True, nudge=seed)) for seed in (1, 2)]

    def filled(self, name: str) -> Any:
        """The result with uninitialised memory filled, which shows whether it reads any."""
        return self._value(name, Conditions(filled=True))

    def may_be_another_draw(self, name: str, got: Any) -> bool:
        """Whether a value is no further from eager's than eager's own are under other seeds."""
        want = self._want[name]
        ours = _data(got)
        theirs = _data(want)
        distance = _distance(got, want)
        if distance is not None and ours is not None:
            dropped = theirs == 0
            if 8 <= int(dropped.sum()) <= dropped.numel() - 8 and same(ours == 0, dropped).all():
                return False  # the very same elements were dropped
        others = [self._value(name, Conditions(reseed=seed + 1)) for seed in range(_OTHER_DRAWS)]
        spread = [_distance(other, want) for other in others if other is not None]
        if distance is None or None in spread:
            return None in spread  # its shape depends on the draw
        return distance <= 3 * max(filter(None, spread), default=0)
