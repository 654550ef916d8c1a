"""The functions of NVIDIA's libdevice and of MLIR's `math`, by their C names."""

from __future__ import annotations

import re
from typing import Any, Callable

import numpy
import torch

from .numbers import whole


def _of_torch(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda values: function(torch.from_numpy(numpy.array(values))).numpy()


def _exponent(values: Any) -> Any:
    exponents = numpy.frexp(values)[1] - 1
    special = numpy.where(numpy.isinf(values), 2**31 - 1, -(2**31))
    return numpy.where(numpy.isfinite(values) & (values != 0), exponents, special)


_IN_NUMPY = (
    "sin cos tan sinh cosh tanh exp exp2 expm1 log log2 log10 log1p sqrt cbrt floor ceil trunc rint"
    " hypot copysign fmod fmin fmax fabs isnan isinf isfinite signbit ldexp"
)
# All work in float64, and the caller rounds the result to its type.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(numpy, name) for name in _IN_NUMPY.split()},
    **{
        f"a{name}": getattr(numpy, f"arc{name}")
        for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
    },
    **{
        name: _of_torch(getattr(torch.special, name)) for name in ("erf", "erfc", "erfcx", "erfinv")
    },
    **{
        name: _of_torch(getattr(torch.special, f"bessel_{name}"))
        for name in ("j0", "j1", "y0", "y1")
    },
    "cyl_bessel_i0": _of_torch(torch.special.i0),
    "cyl_bessel_i1": _of_torch(torch.special.i1),
    "lgamma": _of_torch(torch.lgamma),
    "normcdf": _of_torch(torch.special.ndtr),
    "normcdfinv": _of_torch(torch.special.ndtri),
    "abs": numpy.abs,
    "add": numpy.add,
    "sub": numpy.subtract,
    "mul": numpy.multiply,
    "div": numpy.divide,
    "divide": numpy.divide,
    "rcp": numpy.reciprocal,
    "pow": numpy.power,
    "powi": numpy.power,
    "nearbyint": numpy.rint,
    "finite": numpy.isfinite,
    "ilogb": _exponent,
    "exp10": lambda values: 10**values,
    "fma": lambda a, b, c: a * b + c,
    "rsqrt": lambda values: 1 / numpy.sqrt(values),
    "round": lambda values: numpy.trunc(values + numpy.copysign(0.5, values)),
    "llrint": lambda values: whole(numpy.rint(values), numpy.dtype("int64")),
}


def find(symbol: str) -> Callable[..., Any] | None:
    """For a name such as `__nv_expf`, `__nv_fmul_rn` or `absf`."""
    name = re.sub(r"^__nv_(fast_)?", "", symbol)
    if name.endswith("_rn"):
        name = re.sub(r"^[fd](?=add|sub|mul|div|rcp|r?sqrt)|_rn$", "", name)
    if name.startswith("nextafter"):  # it steps in its own type
        return lambda *values: numpy.nextafter(*values)
    function = _FUNCTIONS.get(name) or _FUNCTIONS.get(re.sub(r"[fd]$", "", name))
    if function is None:
        return None
    return lambda *values: function(
        *(each.astype(numpy.float64) if each.dtype.kind == "f" else each for each in values)
    )
