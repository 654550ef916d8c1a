"""Whether two results differ by more than rounding."""

from __future__ import annotations

import enum
import types
from typing import Any, Iterator, NamedTuple

_MAX_DEPTH = 8
_ROUNDING = {8: 0.13, 16: 1e-2, 32: 5e-5, 64: 1e-8}  # by the bits of the least precise type
_NOISE = 8  # times as far from float64 as eager is; torch's own accuracy checks allow 3 to 10


class Difference(NamedTuple):
    text: str
    sure: bool = True
    of_values: bool = True  # as against shapes and types


def flatten(torch: Any, value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every tensor and plain value in a result, with its name."""
    if type(value).__module__ == "numpy" and getattr(value, "dtype", None) is not None:
        yield name, torch.tensor(value.tolist()) if value.dtype.kind in "biufc" else str(value)
    elif value is None or isinstance(value, (torch.Tensor, str, int, float, complex, enum.Enum)):
        yield name, value
    elif isinstance(value, (torch.dtype, torch.device)):
        yield name, str(value)
    elif depth < _MAX_DEPTH and not callable(value) and not isinstance(value, types.ModuleType):
        if isinstance(value, (tuple, list)):
            parts = [(f"{name}[{n}]", item) for n, item in enumerate(value)]
        elif isinstance(value, dict):
            parts = [(f"{name}[{k!r}]", v) for k, v in value.items() if isinstance(k, (str, int))]
        elif isinstance(value, (set, frozenset)):
            parts = [(f"len({name})", len(value))]
        else:
            keys = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
            parts = [(f"{name}.{key}", getattr(value, key, None)) for key in keys]
        for path, item in parts:
            yield from flatten(torch, item, path, depth + 1)


def _plain(torch: Any, tensor: Any) -> Any:
    tensor = getattr(tensor, "_local_tensor", tensor).detach()
    if tensor.is_nested:
        tensor = torch.cat([part.flatten() for part in tensor.unbind()])
    tensor = tensor.dequantize() if tensor.is_quantized else tensor
    tensor = (tensor if tensor.layout == torch.strided else tensor.to_dense()).cpu()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.double() if tensor.is_floating_point() else tensor


def _same(a: Any, b: Any) -> Any:
    return (a == b) | ((a != a) & (b != b))


def _fits_16_bits(tensor: Any) -> bool:
    return any(_same(short.double(), tensor).all() for short in (tensor.bfloat16(), tensor.half()))


def bits(torch: Any, dtype: Any) -> int:
    return int(torch.finfo(dtype).bits) if dtype.is_floating_point or dtype.is_complex else 64


def _describe(got: Any, want: Any, wrong: Any) -> str:
    place = wrong.nonzero()[0].tolist()
    first = f"compiled {got[tuple(place)].item():.8g}, eager {want[tuple(place)].item():.8g}"
    gaps = (got.double() - want.double()).abs()[wrong]
    return (
        f"{first}{f' at {place}' if place else ''}; {int(wrong.sum())} of {wrong.numel()} values"
        f" differ, by up to {gaps.max().item():.3g}"
    )


def _numbers(
    torch: Any, got: Any, want: Any, exact: Any, precision: int, ignored: Any
) -> Difference | None:
    wrong = ~_same(got, want) & ~ignored
    if not wrong.any():
        return None
    if exact is not None and exact.shape != want.shape:
        exact = None
    if not want.is_floating_point():  # an argmax or a threshold may fall either way by rounding
        flips = 0 if exact is None else int((exact != want).sum())
        if (exact is not None and not (wrong & (got != exact)).any()) or wrong.sum() <= 3 * flips:
            return None
        rare = precision <= 16 and wrong.double().mean() < 0.05
        return Difference(_describe(got, want, wrong), not rare)
    tolerance, finite = _ROUNDING[precision], want.isfinite() & ~ignored
    typical = want[finite].abs().median().item() if finite.any() else 0.0
    allowed = tolerance * (want.abs() + typical)
    wrong &= ~(((got - want).abs() <= allowed) & finite)
    if wrong.any() and exact is not None:
        exact = exact.double()
        usable = finite & exact.isfinite()
        noise = (want - exact)[usable].abs().max().item() if usable.any() else 0.0
        if usable.any() and exact[usable].abs().max() < 1e-12:  # all of it cancels
            noise = max(noise, tolerance / _NOISE)
        near = (got - exact).abs() <= _NOISE * noise + tolerance * exact.abs()
        wrong &= ~((near & exact.isfinite()) | _same(got, exact))
        # Where eager has lost digits too, it may only have been luckier.
        shaky = ((want - exact).abs() > allowed) & ((got - exact).abs() <= 100 * _NOISE * noise)
        if wrong.any() and not (wrong & ~shaky).any():
            return Difference(_describe(got, want, wrong), False)
    if not wrong.any():
        return None
    gross = (
        wrong & ~((got - want).abs() <= min(100, 0.2 / tolerance) * (allowed + tolerance))
    ).any()
    return Difference(_describe(got, want, wrong), exact is not None or bool(gross))


def differ(
    torch: Any, got: Any, want: Any, exact: Any, precision: int, filled: Any = None
) -> Difference | None:
    """`exact` is the same from float64, and `filled` with uninitialised memory made NaN."""
    tensors = [isinstance(value, torch.Tensor) for value in (got, want)]
    if not all(tensors):
        if type(got) is float and type(want) is float:
            got, want = (torch.tensor(value, dtype=torch.float64) for value in (got, want))
            exact = torch.tensor(exact, dtype=torch.float64) if type(exact) is float else None
            return differ(torch, got, want, exact, min(precision, 32))
        if any(tensors):
            kinds = f"compiled gives {type(got).__name__}, eager {type(want).__name__}"
            return Difference(kinds, of_values=False)
        same = got == want or (type(want) is int and got == exact)
        return None if same else Difference(f"compiled {got!r:.200}, eager {want!r:.200}")
    if got.dtype != want.dtype or got.device.type != want.device.type:
        kinds = f"compiled is {got.dtype} on {got.device}, eager {want.dtype} on {want.device}"
        return Difference(kinds, of_values=False)
    if not want.is_nested and got.shape != want.shape:
        shapes = f"compiled has shape {list(got.shape)}, eager {list(want.shape)}"
        return Difference(shapes, of_values=got.dim() == want.dim())
    if want.is_meta:
        return None
    own = bits(torch, want.dtype)
    got, want = _plain(torch, got), _plain(torch, want)
    exact = _plain(torch, exact) if isinstance(exact, torch.Tensor) else None
    if exact is not None and _fits_16_bits(got) and not _fits_16_bits(want):
        precision = max(precision, 32)  # only the compiled one was rounded, so float64 decides
    precision = min(precision, own)
    ignored = torch.zeros_like(want, dtype=torch.bool)
    if isinstance(filled, torch.Tensor) and (filled := _plain(torch, filled)).shape == want.shape:
        ignored = ~_same(filled, want) | (filled != filled)
    return _numbers(torch, got, want, exact, precision, ignored)
