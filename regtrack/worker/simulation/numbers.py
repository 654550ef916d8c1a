"""Triton's types as NumPy holds them.

An integer has no sign of its own, and is held as signed. A pointer is an int64. A float that NumPy
lacks is held as a float32 that is rounded after every operation.
"""

from __future__ import annotations

from typing import Any

import numpy
import torch

_HELD_AS = {
    "i1": numpy.bool_,
    "i8": numpy.int8,
    "i16": numpy.int16,
    "i32": numpy.int32,
    "i64": numpy.int64,
    "f16": numpy.float16,
    "f32": numpy.float32,
    "f64": numpy.float64,
}
_NARROW = {"bf16": torch.bfloat16, "f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2}


def in_memory(element: str) -> Any:
    """The dtype of its bits."""
    if element in _NARROW:
        return numpy.dtype(f"i{_NARROW[element].itemsize}")
    return numpy.dtype(_HELD_AS[element])


def to_bits(values: Any, element: str) -> Any:
    if element not in _NARROW:
        return numpy.asarray(values)
    narrow = _NARROW[element]
    wide = torch.from_numpy(numpy.array(values, numpy.float32))
    if narrow.itemsize == 1:  # the card's conversion saturates
        wide = wide.clamp(torch.finfo(narrow).min, torch.finfo(narrow).max)
    return wide.to(narrow).view(torch.int8 if narrow.itemsize == 1 else torch.int16).numpy()


def from_bits(bits: Any, element: str) -> Any:
    bits = numpy.asarray(bits).view(in_memory(element))
    if element not in _NARROW:
        return bits
    return torch.from_numpy(numpy.array(bits)).view(_NARROW[element]).float().numpy()


def held(values: Any, element: str) -> Any:
    """Rounded or wrapped to the type."""
    if element in _NARROW:
        return from_bits(to_bits(values, element), element)
    values = numpy.asarray(values)
    if element == "i1" and values.dtype != bool:
        values = values & 1
    return values.astype(_HELD_AS[element], copy=False)


def signed(values: Any) -> Any:
    """With a sign, the one bit of `true` is -1."""
    return -values.astype(numpy.int8) if values.dtype == bool else values


def unsigned(values: Any) -> Any:
    return values.astype(f"u{values.dtype.itemsize}")


def whole(values: Any, dtype: Any) -> Any:
    """Floats cut to integers as PTX's `cvt` does it. What is too large saturates."""
    if dtype.itemsize == 1:  # the card has no such conversion, and keeps the low byte of 16 bits
        return whole(values, numpy.dtype(f"{dtype.kind}2")).astype(dtype)
    limits = numpy.iinfo(dtype)
    is_wide = 8 in (dtype.itemsize, values.dtype.itemsize)
    top_bit = limits.min or limits.max // 2 + 1
    values = numpy.nan_to_num(values.astype(numpy.float64), nan=top_bit if is_wide else 0.0)
    inside = numpy.clip(values, limits.min, numpy.nextafter(float(limits.max) + 1, 0)).astype(dtype)
    return numpy.where(values >= limits.max, dtype.type(limits.max), inside)
