"""Runs a kernel's IR, one program of its grid after another.

Triton's own interpreter runs the kernel's Python source. This runs what the compiler made of that
source, so types, promotion and specialisation are the compiler's, in every release alike.
"""

from __future__ import annotations

import functools
import itertools
import re
from typing import Any, Callable, Sequence

import numpy

from . import arithmetic
from .descriptors import Descriptor
from .memory import DeviceFault, Memory
from .numbers import held
from .ttir import Block, Operation, Type, read_kernel

_ENDINGS = ("tt.return", "tt.reduce.return", "tt.scan.return", "scf.yield", "scf.condition")
_WITHOUT_EFFECT = (
    "gpu.barrier",
    "ttg.barrier",
    "ttg.local_barrier",
    "tt.print",
    "llvm.intr.assume",
)
# Work is reckoned in the seconds of a usual machine, so that a busy one comes to the same outcome.
_FOR_AN_OPERATION = 10e-6
_FOR_AN_ELEMENT = 5e-9
_SAMPLE = 1  # so much work, after which that of the whole grid is foreseen
_FUSING = {"arith.addf": 1, "arith.subf": -1}  # with the sign of the second operand
_WIDER = {
    "f16": numpy.float64,
    "bf16": numpy.float64,
    "f32": numpy.float64,
    "f64": numpy.longdouble,
}
_NO_PRODUCT: tuple[Any, Any, Any] = (None, None, None)
Values = Sequence[Any]


class CannotRun(Exception):
    """The kernel is beyond the simulation."""


class Kernel:
    """One compiled kernel."""

    def __init__(self, ir: str, *, fuses: bool) -> None:
        """With `fuses`, a product that is added is not rounded first, as in an fma."""
        self._fuses = fuses
        self._factors: dict[str, tuple[Any, Any, Any]] = {}  # by name: a product, and its two
        self._function = read_kernel(ir)
        self._steps: dict[int, Callable[..., Any]] = {}  # by the id of each operation
        self._values: dict[str, Any] = {}
        self._memory = Memory(set())
        self._grid: Sequence[int] = ()
        self._program: Sequence[int] = ()
        self._most_work = 0.0
        self.work = 0.0  # of the latest launch

    @property
    def parameters(self) -> list[Type]:
        return self._function.types

    def broken_promise(self, arguments: Values) -> str:
        """What the compiler was told of an argument, and is not so. A card then does anything."""
        promised = re.split(r"%[\w.$-]+:", self._function.text)[1:]
        for place, (text, value) in enumerate(zip(promised, arguments)):
            found = re.search(r"tt\.divisibility = (\d+)", text)
            if found and isinstance(value, int) and value % int(found[1]):
                return f"a kernel's argument {place} is no multiple of {found[1]}, as was promised"
        return ""

    def _check_work(self) -> None:
        if self.work > self._most_work:
            raise CannotRun("it is too large to run in the time limit")

    def _fused(self, op: Operation, operands: Values) -> Any:
        """The sum with its first product unrounded, or None if neither operand is one."""
        wide = _WIDER.get(op.types[-1].element)
        terms = list(operands)
        for place, name in enumerate(op.operands):
            product, left, right = self._factors.get(name, _NO_PRODUCT)
            if wide and product is terms[place]:
                terms[place] = left.astype(wide) * right.astype(wide)
                return held(
                    terms[0] + _FUSING[op.name] * terms[1].astype(wide), op.types[-1].element
                )
        return None

    def _result(self, op: Operation, operands: Values) -> Any:
        if id(op) not in self._steps:
            self._steps[id(op)] = self._step(op)
        result = self._fused(op, operands) if op.name in _FUSING else None
        if result is None:
            result = self._steps[id(op)](*operands)
        if self._fuses and op.name == "arith.mulf":
            self._factors[op.results[0]] = result, operands[0], operands[1]
        self.work += _FOR_AN_OPERATION + _FOR_AN_ELEMENT * getattr(result, "size", 0)
        return result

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
                result = self._result(op, operands)
                if op.results:
                    several = isinstance(result, (list, tuple))
                    values.update(zip(op.results, result if several else [result]))
            else:
                return ()

    def _branch(self, op: Operation, blocks: list[Block], operands: Values) -> tuple[Block, Values]:
        self._check_work()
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
            self._check_work()
            self._values[op.operands[0]] = numpy.asarray(index, start.dtype)
            self._values.update(zip(op.operands[4::2], carried))
            carried = self._run_region(op.regions[0])
        return carried

    def _while(self, op: Operation, *pairs: Any) -> Values:
        carried: Values = pairs[1::2]
        while True:
            self._check_work()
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
            "tt.make_tensor_descriptor": Descriptor,
            "tt.descriptor_load": lambda op, it, *at: it.load(self._memory, *at).reshape(
                op.types[-1].shape
            ),
            "tt.descriptor_store": lambda op, it, *rest: it.store(self._memory, *rest),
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

    def run(self, grid: Sequence[int], arguments: Values, memory: Memory, most_work: float) -> None:
        """Pointers are given as addresses. Raises DeviceFault or CannotRun."""
        function = self._function
        self._grid = grid
        self._memory = memory
        self._most_work = most_work
        self.work = 0
        if not len(arguments) == len(function.operands) == len(function.types):
            raise CannotRun("its arguments are not all tensors and numbers")
        for name, kind, value in zip(function.operands, function.types, arguments):
            self._values[name] = held(value, "i64" if kind.is_pointer else kind.element)
        count = grid[0] * grid[1] * grid[2]
        with numpy.errstate(all="ignore"):
            for done, (z, y, x) in enumerate(itertools.product(*map(range, grid[::-1]))):
                if self.work > _SAMPLE and self.work / max(done, 1) * count > most_work:
                    raise CannotRun("it is too large to run in the time limit")
                self._program = x, y, z
                self._run_region(function.regions[0])
