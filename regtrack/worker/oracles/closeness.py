"""Whether two results differ by more than rounding.

Rounding is not a fixed tolerance. It is measured for each output: by how far eager itself is from
the same computation in float64, and by how far that moves when the inputs move by one rounding.
"""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, Protocol

from .snapshots import Snapshot

_NOISE = 8  # times as far from float64 as eager is; torch's own accuracy checks allow 3 to 10
_SINGLE = 2.0**-23  # the rounding of float32, in which kernels do even half-precision arithmetic
_STATIC = {8: 0.13, 16: 1e-2, 32: 5e-5, 64: 1e-8}  # without a run in float64: by the fewest bits
_LONG_SUM = 4096  # inputs for each output, from which the order of adding shows

# `wrong` is a bug. `doubtful` may be one. The others are rounding, and `notable` is more of it
# than the output's own type explains, as when a cast to half precision is left out.
Verdict = Literal["wrong", "doubtful", "notable", "rounding"]


class Difference(NamedTuple):
    """How one value differs from eager's, and whether rounding explains that."""

    verdict: Verdict
    text: str
    of_values: bool = True  # as against shapes and types


class Evidence(Protocol):
    """Other eager runs of the same call. Each is made only when it is asked for."""

    bits: int  # of the least precise type that the call may have used
    largest_input: int
    tf32: bool

    def exact(self, name: str) -> Any:
        """The value from float64, or None."""

    def nudged(self, name: str) -> list[Any]:
        """The same, with each input moved by about one rounding."""

    def filled(self, name: str) -> Any:
        """The value when uninitialised memory holds NaN, or None."""


def bits(torch: Any, dtype: Any) -> int:
    return int(torch.finfo(dtype).bits) if dtype.is_floating_point or dtype.is_complex else 64


def same(a: Any, b: Any) -> Any:
    return (a == b) | ((a != a) & (b != b))


def _largest(values: Any) -> float:
    finite = values[values.isfinite()]
    return float(finite.abs().max()) if finite.numel() else 0.0


def _describe(got: Any, want: Any, wrong: Any) -> str:
    place = wrong.nonzero()[0].tolist()
    form = ".8g" if want.is_floating_point() else "d"
    ours, theirs = (format(each[tuple(place)].item(), form) for each in (got, want))
    first = f"compiled {ours}, eager {theirs}"
    gaps = (got.double() - want.double()).abs()[wrong]
    return (
        f"{first}{f' at {place}' if place else ''}; {int(wrong.sum())} of {wrong.numel()} values"
        f" differ, by up to {gaps.max().item():.3g}"
    )


def _data_like(other: Any, want: Any) -> Any:
    """The values of another run, if they have the same shape."""
    if type(other) is float:
        return want.new_tensor(other)
    data = other.data if isinstance(other, Snapshot) else None
    return data.to(want.dtype) if data is not None and data.shape == want.shape else None


def _whole_numbers(got: Any, want: Any, wrong: Any, name: str, runs: Evidence) -> Difference:
    """An argmax or a threshold may fall either way by rounding."""
    text = _describe(got, want, wrong)
    exact = _data_like(runs.exact(name), want)
    if exact is not None:
        flips = int((exact != want).sum())
        unexplained = wrong & (got != exact)
        for other in (_data_like(run, want) for run in runs.nudged(name)):
            if other is not None:
                unexplained &= other == exact
        if not unexplained.any() or wrong.sum() <= 3 * flips:
            return Difference("rounding", text)
    rare = runs.bits <= 16 and wrong.double().mean() < 0.05
    return Difference("doubtful" if rare else "wrong", text)


def _without_float64(got: Any, want: Any, wrong: Any, precision: int) -> Difference | None:
    tolerance = _STATIC[precision]
    finite = want.isfinite()
    typical = float(want[finite].abs().median()) if finite.any() else 0.0
    allowed = tolerance * (want.abs() + typical)
    gaps = (got - want).abs()
    wrong = wrong & ~((gaps <= allowed) & finite)
    if not wrong.any():
        return None
    gross = wrong & ~(gaps <= min(100, 0.2 / tolerance) * (allowed + tolerance))
    return Difference("wrong" if gross.any() else "doubtful", _describe(got, want, wrong))


def _allowance(want: Any, exact: Any, step: float, noise: float) -> Any:
    """How far from float64 a right answer may be. `step` is one rounding of the output's type."""
    if step > _SINGLE:
        steps = 4
    elif same(want, exact).all():
        steps = 16
    else:  # a long formula gathers roundings
        steps = 128
    # A formula such as 2 / (1 + exp(-2x)) - 1 rounds at the scale of 1, however small its result.
    top = _largest(exact)
    floor = min(8 * min(step, _SINGLE) * min(max(top, 1), 32), 1e-3 * top)
    if top < 1e-12:  # all of it cancels, so only rounding is left
        floor = _STATIC[32] if step <= _SINGLE else _STATIC[16]
    return _NOISE * noise + steps * step * exact.abs() + floor


def _against_float64(
    got: Any, want: Any, exact: Any, wrong: Any, step: float, name: str, runs: Evidence
) -> Difference | None:
    own = (want - exact).abs()
    gaps = (got - exact).abs()
    noise = _largest((own - 2 * step * exact.abs()).clamp(min=0))
    allowed = _allowance(want, exact, step, noise)
    wrong = wrong & ~((gaps <= allowed) & exact.isfinite()) & ~same(got, exact)
    if wrong.any():
        for other in (_data_like(run, want) for run in runs.nudged(name)):
            if other is not None:
                wrong &= ~((gaps <= allowed + 32 * (other - exact).abs()) & other.isfinite())
    if runs.largest_input >= _LONG_SUM * want.numel() and step <= _SINGLE:
        wrong &= ~((gaps <= 400 * step * _largest(exact)) & exact.isfinite())
    if not wrong.any():
        return None
    # Where eager has lost most of its digits too, it may only have been luckier.
    most_digits = 400 * min(step, 1e-4) * exact.abs()
    shaky = (own > most_digits) & (gaps <= 100 * _NOISE * own)
    # In one element eager may be exact by chance, so the noise of the whole output counts too.
    shaky |= (most_digits < noise) & (gaps <= 8 * _NOISE * noise)
    return Difference(
        "wrong" if (wrong & ~shaky).any() else "doubtful", _describe(got, want, wrong)
    )


def _bits_for(step: float) -> int:
    """The width of the float whose rounding step this is."""
    if step < _SINGLE:
        return 64
    if step == _SINGLE:
        return 32
    return 16 if step < 0.05 else 8


def _fractions(
    got: Any, want: Any, wrong: Any, step: float, name: str, runs: Evidence
) -> Difference:
    gap = _largest((got - want)[wrong])
    wrong = wrong & ~(((got - want).abs() <= 2 * step * want.abs()) & want.isfinite())
    if wrong.any():
        exact = _data_like(runs.exact(name), want)
        if exact is None:
            own_bits = _bits_for(step)
            found = _without_float64(got, want, wrong, min(runs.bits, own_bits))
        else:
            coarsest = max(step, 2.0**-10) if runs.tf32 else step
            found = _against_float64(got, want, exact, wrong, coarsest, name, runs)
        if found:
            return found
    notable = gap > 64 * step * _largest(want)
    return Difference("notable" if notable else "rounding", f"up to {gap:.3g}")


def _numbers(got: Any, want: Any, step: float, name: str, runs: Evidence) -> Difference | None:
    def compare(wrong: Any) -> Difference | None:
        if not wrong.any():
            return None
        if want.is_floating_point():
            return _fractions(got.double(), want.double(), wrong, step, name, runs)
        return _whole_numbers(got, want, wrong, name, runs)

    wrong = ~same(got, want)
    found = compare(wrong)
    if found and found.verdict in ("wrong", "doubtful"):
        # What an `empty` tensor holds is nobody's fault. That is rare, so it is asked about last.
        filled = _data_like(runs.filled(name), want)
        if filled is not None and not same(filled, want).all():
            return compare(wrong & same(filled, want))
    return found


def differ(torch: Any, got: Any, want: Any, name: str, runs: Evidence) -> Difference | None:
    """How a compiled value differs from eager's. Each is a Snapshot or a plain value."""
    if type(got) is float and type(want) is float:  # it most often comes from a float32 `item()`
        got, want = (torch.tensor(each, dtype=torch.float64, device="cpu") for each in (got, want))
        return _numbers(got, want, _SINGLE, name, runs)
    tensors = [isinstance(value, Snapshot) for value in (got, want)]
    if not any(tensors):
        if got == want or (type(want) is int and got == runs.exact(name)):
            return None
        return Difference("wrong", f"compiled {got!r:.200}, eager {want!r:.200}")
    if not all(tensors):
        ours, theirs = (
            "Tensor" if isinstance(v, Snapshot) else type(v).__name__ for v in (got, want)
        )
        return Difference("wrong", f"compiled gives {ours}, eager {theirs}", of_values=False)
    if (got.dtype, got.device) != (want.dtype, want.device):
        kinds = f"compiled is {got.dtype} on {got.device}, eager {want.dtype} on {want.device}"
        return Difference("wrong", kinds, of_values=False)
    if want.data is None and got.shape == want.shape:
        return None
    if got.shape != want.shape or got.data.shape != want.data.shape:
        ours, theirs = (str(list(each.shape or each.data.shape)) for each in (got, want))
        # A size may depend on values, and so on random draws. The number of dimensions cannot.
        sizes = len(got.shape or ()) == len(want.shape or ())
        return Difference("wrong", f"compiled has shape {ours}, eager {theirs}", of_values=sizes)
    fractional = want.dtype.is_floating_point or want.dtype.is_complex
    step = float(torch.finfo(want.dtype).eps) if fractional else _SINGLE
    return _numbers(got.data, want.data, step, name, runs)
