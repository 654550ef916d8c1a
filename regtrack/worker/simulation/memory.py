"""The memory that one launch of a kernel may read and write."""

from __future__ import annotations

import ctypes
from typing import Any, Callable, Iterator

import numpy

from .numbers import from_bits, held, in_memory, to_bits, unsigned

_ATOMICS: dict[str, Callable[[Any, Any], Any]] = {
    "add": numpy.add,
    "fadd": numpy.add,
    "and": numpy.bitwise_and,
    "or": numpy.bitwise_or,
    "xor": numpy.bitwise_xor,
    "max": numpy.maximum,
    "min": numpy.minimum,
    "umax": lambda old, new: numpy.maximum(unsigned(old), unsigned(new)),
    "umin": lambda old, new: numpy.minimum(unsigned(old), unsigned(new)),
    "exch": lambda old, new: new,
}


class DeviceFault(Exception):
    """What a card would stop the kernel for, in CUDA's words."""


class Memory:
    """Addresses are real ones, since the card's memory is the host's."""

    def __init__(self, spans: set[tuple[int, int]]) -> None:
        """Each span is an address and a size in bytes."""
        self._spans = [
            (start, numpy.frombuffer((ctypes.c_char * size).from_address(start), numpy.uint8))
            for start, size in sorted(spans)
            if size
        ]

    def _places(self, addresses: Any, dtype: Any) -> Iterator[tuple[Any, Any, Any]]:
        """For each span that is touched: its values, which addresses lie in it, and where."""
        size = dtype.itemsize
        found = 0
        if (addresses % size).any():
            raise DeviceFault("misaligned address")
        low, high = (addresses.min(), addresses.max()) if addresses.size else (1, 0)
        for start, data in self._spans:
            end = start + data.size - data.size % size
            if found < addresses.size and low < end and high >= start:
                inside = (addresses >= start) & (addresses < end)
                found += int(inside.sum())
                yield data[: end - start].view(dtype), inside, (addresses[inside] - start) // size
        if found < addresses.size:
            raise DeviceFault("an illegal memory access was encountered")

    def load(self, element: str, pointers: Any, mask: Any = True, other: Any = 0) -> Any:
        mask = numpy.broadcast_to(mask, numpy.shape(pointers))
        addresses = numpy.asarray(pointers)[mask]
        bits = numpy.empty(addresses.shape, in_memory(element))
        for data, inside, places in self._places(addresses, bits.dtype):
            bits[inside] = data[places]
        values = numpy.array(numpy.broadcast_to(held(other, element), mask.shape))
        values[mask] = from_bits(bits, element)
        return values

    def store(self, element: str, pointers: Any, values: Any, mask: Any = True) -> None:
        mask = numpy.broadcast_to(mask, numpy.shape(pointers))
        bits = to_bits(numpy.broadcast_to(values, mask.shape)[mask], element)
        for data, inside, places in self._places(numpy.asarray(pointers)[mask], in_memory(element)):
            data[places] = bits[inside]

    def update(self, kind: str, element: str, pointers: Any, values: Any, mask: Any = True) -> Any:
        """An atomic operation. Returns what each lane found."""
        given = numpy.ravel(values)
        return self._in_turns(
            element, pointers, mask, lambda found, lanes: _ATOMICS[kind](found, given[lanes])
        )

    def swap_if_equal(self, element: str, pointers: Any, expected: Any, values: Any) -> Any:
        def swapped(found: Any, lanes: Any) -> Any:
            return numpy.where(
                found == numpy.ravel(expected)[lanes], numpy.ravel(values)[lanes], found
            )

        return self._in_turns(element, pointers, True, swapped)

    def _in_turns(
        self, element: str, pointers: Any, mask: Any, new: Callable[[Any, Any], Any]
    ) -> Any:
        """Lanes that share an address take turns."""
        addresses = numpy.ravel(pointers)
        found = numpy.array(held(numpy.zeros(addresses.shape, int), element))
        waiting = numpy.flatnonzero(numpy.broadcast_to(mask, numpy.shape(pointers)))
        while waiting.size:
            first = numpy.unique(addresses[waiting], return_index=True)[1]
            lanes = waiting[first]
            waiting = numpy.delete(waiting, first)
            found[lanes] = self.load(element, addresses[lanes])
            self.store(element, addresses[lanes], held(new(found[lanes], lanes), element))
        return found.reshape(numpy.shape(pointers))
