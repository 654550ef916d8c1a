"""Runs a kernel's IR, one program of its grid after another.

Triton's own interpreter runs the kernel's Python source. This runs what the compiler made of that
source, so types, promotion and specialisation are the compiler's, in every release alike.
"""

from __future__ import annotations

import functools
import itertools
import time
from typing import Any, Callable, Sequence

import numpy

from . import arithmetic
from .memory import DeviceFault, Memory
from .numbers import held
from .ttir import Block, Operation, read_kernel

_ENDINGS = ("tt.return", "tt.reduce.return", "tt.scan.return", "scf.yield", "scf.condition")
_WITHOUT_EFFECT = (
    "gpu.barrier",
    "ttg.barrier",
    "ttg.local_barrier",
    "tt.print",
    "llvm.intr.assume",
)
_SAMPLE_SECONDS = 1  # after which the time of the whole grid is foreseen
Values = Sequence[Any]


class CannotRun(Exception):
    """The kernel is beyond the simulation."""


class Kernel:
    """One compiled kernel."""

    def __init__(self, ir: str) -> None:
        self._function = read_kernel(ir)
        self._steps: dict[int, Callable[..., Any]] = {}  # by the id of each operation
        self._values: dict[str, Any] = {}
        self._memory = Memory(set())
        self._grid: Sequence[int] = ()
        self._program: Sequence[int] = ()
        self._deadline = 0.0

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise CannotRun("it is too large to run in the time limit")

    def _run_region(self, blocks: list[Block], given: Values = ()) -> Values:
        """The operands of the operation that ends it."""
        values = self._values
        block = blocks[0]
        while True:
            values.update(zip(block.parameters, given))
            for op in block.operations:
                operands = [values.get(name) for name in op.operands]
                if op.name in _ENDINGS:
                    return operands
                if op.name in ("cf.br", "cf.cond_br"):
                    block, given = self._branch(op, blocks, operands)
                    break
                if id(op) not in self._steps:
                    self._steps[id(op)] = self._step(op)
                result = self._steps[id(op)](*operands)
                if op.results:
                    several = isinstance(result, (list, tuple))
                    values.update(zip(op.results, result if several else [result]))
            else:
                return ()

    def _branch(self, op: Operation, blocks: list[Block], operands: Values) -> tuple[Block, Values]:
        self._check_time()
        labels = [word.split("(")[0].strip(", ") for word in op.text.split("^")[1:]]
        targets = [next(b for b in blocks if b.label == f"^{label}") for label in labels]
        if op.name == "cf.br":
            return targets[0], operands
        if operands[0]:
            return targets[0], operands[1:]
        return targets[1], operands[1 + len(targets[0].parameters) :]

    def _for(self, op: Operation, _: Any, start: Any, end: Any, step: Any, *pairs: Any) -> Values:
        carried: Values = pairs[1::2]
        for index in range(int(start), int(end), int(step)):
            self._check_time()
            self._values[op.operands[0]] = numpy.asarray(index, start.dtype)
            self._values.update(zip(op.operands[4::2], carried))
            carried = self._run_region(op.regions[0])
        return carried

    def _while(self, op: Operation, *pairs: Any) -> Values:
        carried: Values = pairs[1::2]
        while True:
            self._check_time()
            self._values.update(zip(op.operands[::2], carried))
            goes_on, *passed = self._run_region(op.regions[0])
            if not goes_on:
                return passed
            carried = self._run_region(op.regions[1], passed)

    def _if(self, op: Operation, condition: Any) -> Values:
        taken = op.regions[:1] if condition else op.regions[1:]
        return self._run_region(taken[0]) if taken else ()

    def _combine(self, op: Operation, left: Values, right: Values) -> Values:
        """The region is written for single values, and works as well on whole arrays."""
        results = self._run_region(op.regions[0], [*left, *right])
        return [numpy.broadcast_to(result, left[0].shape) for result in results]

    def _reduce(self, op: Operation, *blocks: Any) -> Values:
        axis = int(op.word(r"axis = (\d+)"))
        rows: Values = [numpy.moveaxis(block, axis, 0) for block in blocks]
        while len(rows[0]) > 1:  # every size is a power of two
            rows = self._combine(op, [row[::2] for row in rows], [row[1::2] for row in rows])
        return [row[0, ...] for row in rows]

    def _scan(self, op: Operation, *blocks: Any) -> Values:
        axis = int(op.word(r"axis = (\d+)"))
        way = -1 if "reverse = true" in op.text else 1
        rows = [numpy.moveaxis(block, axis, 0)[::way] for block in blocks]
        span = 1
        while span < len(rows[0]):
            sums = self._combine(op, [row[:-span] for row in rows], [row[span:] for row in rows])
            rows = [numpy.concatenate([row[:span], new]) for row, new in zip(rows, sums)]
            span *= 2
        return [numpy.moveaxis(row[::way], 0, axis) for row in rows]

    def _assert(self, op: Operation, condition: Any) -> None:
        if not numpy.all(condition):
            message = op.word('"(.*)"')
            raise DeviceFault(f"device-side assert triggered\nAssertion `{message}` failed.")

    def _place_in_grid(self, op: Operation) -> Any:
        numbers = self._program if op.name == "tt.get_program_id" else self._grid
        return numpy.asarray(numbers["xyz".index(op.word(r"([xyz]) "))], numpy.int32)

    def _access(self, op: Operation, *operands: Any) -> Any:
        element = op.types[0].element
        if op.name == "tt.atomic_rmw":
            return self._memory.update(op.word(r"(\w+),"), element, *operands)
        if op.name == "tt.atomic_cas":
            return self._memory.swap_if_equal(element, *operands)
        if op.name == "tt.load":
            return self._memory.load(element, *operands)
        return self._memory.store(element, *operands)

    def _step(self, op: Operation) -> Callable[..., Any]:
        methods: dict[str, Callable[..., Any]] = {
            "scf.for": self._for,
            "scf.while": self._while,
            "scf.if": self._if,
            "tt.reduce": self._reduce,
            "tt.scan": self._scan,
            "tt.assert": self._assert,
            "tt.get_program_id": self._place_in_grid,
            "tt.get_num_programs": self._place_in_grid,
            **dict.fromkeys(
                ("tt.load", "tt.store", "tt.atomic_rmw", "tt.atomic_cas"), self._access
            ),
        }
        if op.name in methods:
            return functools.partial(methods[op.name], op)
        if op.name in _WITHOUT_EFFECT:
            return lambda *operands: None
        function = arithmetic.function_of(op)
        if function is None:
            raise CannotRun("it uses " + (op.word(r'(?:symbol = |^ )"(.*?)"') or op.name))
        return function

    def run(self, grid: Sequence[int], arguments: Values, memory: Memory, seconds: float) -> None:
        """Pointers are given as addresses. Raises DeviceFault or CannotRun."""
        function = self._function
        started = time.monotonic()
        self._grid = grid
        self._memory = memory
        self._deadline = started + seconds
        if not len(arguments) == len(function.operands) == len(function.types):
            raise CannotRun("its arguments are not all tensors and numbers")
        for name, kind, value in zip(function.operands, function.types, arguments):
            self._values[name] = held(value, "i64" if kind.is_pointer else kind.element)
        count = grid[0] * grid[1] * grid[2]
        with numpy.errstate(all="ignore"):
            for done, (z, y, x) in enumerate(itertools.product(*map(range, grid[::-1]))):
                spent = time.monotonic() - started
                if spent > _SAMPLE_SECONDS and spent / max(done, 1) * count > seconds:
                    raise CannotRun("it is too large to run in the time limit")
                self._program = x, y, z
                self._run_region(function.regions[0])
