"""Triton's tensor descriptors, as pointers and masks."""

from __future__ import annotations

import re
from typing import Any

import numpy

from .memory import DeviceFault, Memory
from .numbers import in_memory
from .ttir import Operation

_ALIGNMENT = 16  # bytes, of the base and of all strides but the last


class Descriptor:
    """A tensor that is read and written a block at a time. What lies beyond its edges is masked."""

    def __init__(self, op: Operation, base: Any, *sizes_and_strides: Any) -> None:
        *self._block, self._element = re.findall(r"<((?:\d+x)+\w+)", op.text)[-1].split("x")
        self._element = re.sub(r"^[us]i", "i", self._element)
        self._padding = (
            numpy.nan
            if "nan" in op.text.partition(":")[0].lower() or "padding = 2" in op.text
            else 0
        )
        self._base = base
        rank = len(self._block)
        self._sizes = sizes_and_strides[:rank]
        self._strides = [
            int(each) * in_memory(self._element).itemsize for each in sizes_and_strides[rank:]
        ]
        if any(each % _ALIGNMENT for each in (int(base), *self._strides[:-1])):
            raise DeviceFault("misaligned address")

    def _block_at(self, offsets: Any) -> tuple[Any, Any]:
        """Its addresses and its mask."""
        shape = tuple(map(int, self._block))
        addresses = numpy.full(shape, self._base, numpy.int64)
        mask = numpy.ones(shape, bool)
        for places, offset, size, stride in zip(
            numpy.indices(shape), offsets, self._sizes, self._strides
        ):
            addresses += (places + offset) * stride
            mask &= (places + offset >= 0) & (places + offset < size)
        return addresses, mask

    def load(self, memory: Memory, *offsets: Any) -> Any:
        return memory.load(self._element, *self._block_at(offsets), self._padding)

    def store(self, memory: Memory, *offsets_and_values: Any) -> None:
        addresses, mask = self._block_at(offsets_and_values[:-1])
        memory.store(self._element, addresses, offsets_and_values[-1].reshape(mask.shape), mask)
