"""The operations of Triton's IR that only compute. Each becomes a function of NumPy arrays."""

from __future__ import annotations

import functools
import operator
from typing import Any, Callable

import numpy

from . import libdevice
from .numbers import from_bits, held, in_memory, signed, to_bits, unsigned, whole
from .ttir import Operation

Function = Callable[..., Any]


def _on(reading: Function, function: Function) -> Function:
    return lambda *values: function(*map(reading, values))


def _quotient(a: Any, b: Any) -> Any:
    """Rounded toward zero, as in C."""
    return (a - numpy.fmod(a, b)) // b


def _high_half(a: Any, b: Any) -> Any:
    product = unsigned(a).astype(object) * unsigned(b).astype(object)
    return numpy.asarray(product >> 8 * a.dtype.itemsize).astype(numpy.uint64)


def _clamp(values: Any, low: Any, high: Any) -> Any:
    return numpy.fmin(numpy.fmax(values, low), high)


_ELEMENTWISE: dict[str, Function] = {
    "arith.addi": _on(signed, numpy.add),
    "arith.subi": _on(signed, numpy.subtract),
    "arith.muli": _on(signed, numpy.multiply),
    "arith.divsi": _on(signed, _quotient),
    "arith.divui": _on(unsigned, numpy.floor_divide),
    "arith.remsi": _on(signed, numpy.fmod),
    "arith.remui": _on(unsigned, numpy.fmod),
    "arith.andi": numpy.bitwise_and,
    "arith.ori": numpy.bitwise_or,
    "arith.xori": numpy.bitwise_xor,
    "arith.shli": _on(unsigned, numpy.left_shift),
    "arith.shrui": _on(unsigned, numpy.right_shift),
    "arith.shrsi": _on(signed, numpy.right_shift),
    "arith.maxsi": _on(signed, numpy.maximum),
    "arith.minsi": _on(signed, numpy.minimum),
    "arith.maxui": _on(unsigned, numpy.maximum),
    "arith.minui": _on(unsigned, numpy.minimum),
    "arith.addf": numpy.add,
    "arith.subf": numpy.subtract,
    "arith.mulf": numpy.multiply,
    "arith.divf": numpy.divide,
    "arith.remf": numpy.fmod,
    "arith.negf": numpy.negative,
    "arith.maximumf": numpy.maximum,
    "arith.minimumf": numpy.minimum,
    "arith.maxnumf": numpy.fmax,
    "arith.minnumf": numpy.fmin,
    "arith.extsi": signed,
    "arith.sitofp": signed,
    "arith.extui": unsigned,
    "arith.uitofp": unsigned,
    "arith.trunci": numpy.asarray,
    "arith.extf": numpy.asarray,
    "arith.truncf": numpy.asarray,
    "math.absi": numpy.abs,
    "tt.precise_divf": numpy.divide,
    "tt.precise_sqrt": numpy.sqrt,
    "tt.mulhiui": _high_half,
}
# These move values about, and keep their type.
_MOVING: dict[str, Function] = {
    "arith.select": numpy.where,
    "tt.int_to_ptr": numpy.asarray,
    "tt.ptr_to_int": numpy.asarray,
    "tt.cat": lambda a, b: numpy.concatenate([a, b]),
    "tt.join": lambda a, b: numpy.stack([a, b], -1),
    "tt.split": lambda values: (values[..., 0], values[..., 1]),
    "tt.unsplat": lambda values: values.reshape(()),
}


def _constant(op: Operation) -> Function:
    text = op.word(r"^\s*(?:dense<)?([^\s>]+)")
    if text in ("true", "false"):
        value = numpy.asarray(text == "true")
    elif op.types[-1].element.startswith("i"):
        value = held(numpy.uint64(int(text, 0) % 2**64), op.types[-1].element)
    elif text.startswith("0x"):  # the bits of an infinity or a NaN
        size = in_memory(op.types[-1].element).itemsize
        value = from_bits(numpy.array(int(text, 16), f"u{size}"), op.types[-1].element)
    else:
        value = held(float(text), op.types[-1].element)
    block = numpy.broadcast_to(value, op.types[-1].shape if op.types else ())
    return lambda: block


def _compare_integers(op: Operation) -> Function:
    predicate = op.word(r"(\w+),")
    return _on(unsigned if predicate[0] == "u" else signed, getattr(operator, predicate[-2:]))


def _compare_floats(op: Operation) -> Function:
    """A predicate that begins with `o` is false for a NaN, and one with `u` is true."""
    predicate = op.word(r"(\w+),")
    relations: dict[str, Function] = {"rd": lambda a, b: True, "no": lambda a, b: False}
    relation = relations.get(predicate[1:]) or getattr(operator, predicate[1:])
    return lambda a, b: numpy.where((a != a) | (b != b), predicate[0] == "u", relation(a, b))


def _to_integers(op: Operation) -> Function:
    element = op.types[-1].element
    dtype = numpy.dtype(f"{'u' if op.name.endswith('ui') else 'i'}{in_memory(element).itemsize}")
    return lambda values: held(whole(values, dtype), element)


def _bitcast(op: Operation) -> Function:
    source = op.types[0]
    target = op.types[-1]
    if target.is_pointer:
        return lambda pointers: pointers
    return lambda values: from_bits(to_bits(values, source.element), target.element)


def _add_to_pointer(op: Operation) -> Function:
    size = in_memory(op.types[0].element).itemsize
    return lambda pointers, steps: pointers + signed(steps).astype(numpy.int64) * size


def _transpose(op: Operation) -> Function:
    order = [int(axis) for axis in op.word(r"array<i32: ([\d, ]+)>").split(",")]
    return lambda values: values.transpose(order)


def _dot(op: Operation) -> Function:
    exact = numpy.int64 if op.types[-1].element.startswith("i") else numpy.float64
    return lambda a, b, c: held(a.astype(exact) @ b.astype(exact) + c, op.types[-1].element)


def _gather(op: Operation) -> Function:
    return functools.partial(numpy.take_along_axis, axis=int(op.word(r"axis = (\d+)")))


def _range(op: Operation) -> Function:
    bounds = [int(op.word(rf"{name} = (-?\d+)")) for name in ("start", "end")]
    return lambda: numpy.arange(bounds[0], bounds[1], dtype=numpy.int32)


def _broadcast(op: Operation) -> Function:
    return lambda values: numpy.broadcast_to(values, op.types[-1].shape)


def _reshape(op: Operation) -> Function:
    return lambda values: values.reshape(op.types[-1].shape)


_BUILDERS: dict[str, Callable[[Operation], Function]] = {
    "arith.constant": _constant,
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.fptosi": _to_integers,
    "arith.fptoui": _to_integers,
    "arith.bitcast": _bitcast,
    "tt.bitcast": _bitcast,
    "tt.addptr": _add_to_pointer,
    "tt.make_range": _range,
    "tt.splat": _broadcast,
    "tt.broadcast": _broadcast,
    "tt.reshape": _reshape,
    "tt.expand_dims": _reshape,
    "tt.trans": _transpose,
    "tt.dot": _dot,
    "tt.gather": _gather,
    "ub.poison": lambda op: (
        lambda: held(numpy.zeros(op.types[-1].shape, int), op.types[-1].element)
    ),
}


def _instruction(op: Operation) -> Function | None:
    """One instruction of PTX on floats, which Inductor writes in order to round as eager does."""
    operands = ", ".join(rf"\${number}" for number in range(len(op.operands) + 1))
    name = op.word(rf'^\s*"(\w+)\.(?:rn|approx|full)(?:\.ftz)?\.f(?:32|64) {operands};"')
    return libdevice.find({"ex2": "exp2", "lg2": "log2"}.get(name, name))


def _elementwise(op: Operation) -> Function | None:
    if op.name == "tt.extern_elementwise":
        return libdevice.find(op.word(r'symbol = "(\w+)"'))
    if op.name == "tt.fp_to_fp" and "rtz" not in op.text:
        return _ELEMENTWISE["arith.truncf"]
    if op.name == "tt.clampf":
        return numpy.clip if "propagateNan = all" in op.text else _clamp
    if op.name == "tt.elementwise_inline_asm":
        return _instruction(op)
    if op.name.startswith("math.") and op.name not in _ELEMENTWISE:
        return libdevice.find(op.name[len("math.") :])
    return _ELEMENTWISE.get(op.name)


def function_of(op: Operation) -> Function | None:
    """None for an operation that is not known here."""
    if op.name in _MOVING:
        return _MOVING[op.name]
    if op.name in _BUILDERS:
        return _BUILDERS[op.name](op)
    function = _elementwise(op)
    element = op.types[-1].element if op.types else ""
    return function and (lambda *values: held(function(*values), element))
