"""Results as they were at one moment, in a form that can be compared and pickled."""

from __future__ import annotations

import enum
import types
from typing import Any, Iterator, NamedTuple

_MAX_DEPTH = 8
_LITERALS = (type(None), bool, int, float, str, bytes)


class Snapshot(NamedTuple):
    """A tensor's values, with all else of it that compiling must preserve."""

    dtype: Any
    device: str
    shape: tuple[int, ...] | None  # None for a nested tensor
    data: Any  # a dense copy on the CPU; None for a meta tensor
    requires_grad: bool
    strides: tuple[int, ...] | None  # None unless it is an ordinary dense tensor with elements
    memory: tuple[int, int, int] | None  # its storage, and its first and last byte there


def _is_literal(key: Any) -> bool:
    return all(map(_is_literal, key)) if type(key) is tuple else isinstance(key, _LITERALS)


def key_name(key: Any, position: int) -> str:
    """How a key of a dictionary is shown. It is the same in every run, so it holds no address."""
    return repr(key) if _is_literal(key) else f"key {position}"


def flatten(torch: Any, value: Any, name: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every tensor and plain value in a result, with its name."""
    if type(value).__module__ == "numpy" and getattr(value, "dtype", None) is not None:
        numeric = value.dtype.kind in "biufc"
        yield name, torch.tensor(value.copy()) if numeric else str(value)
    elif isinstance(value, (torch.dtype, torch.device, enum.Enum)):
        yield name, str(value)
    elif value is None or isinstance(value, (torch.Tensor, str, int, float, complex)):
        yield name, value
    elif depth < _MAX_DEPTH and not callable(value) and not isinstance(value, types.ModuleType):
        if isinstance(value, dict):
            items = enumerate(value.items())
            parts = [(f"{name}[{key_name(key, n)}]", item) for n, (key, item) in items]
        elif isinstance(value, (tuple, list)) or type(value).__name__ == "deque":
            parts = [(f"{name}[{n}]", item) for n, item in enumerate(value)]
        elif isinstance(value, (set, frozenset)):
            parts = [(f"len({name})", len(value))]
        else:
            keys = [*getattr(value, "__dict__", ()), *getattr(value, "__slots__", ())]
            parts = [(f"{name}.{key}", getattr(value, key, None)) for key in keys]
        for path, item in parts:
            yield from flatten(torch, item, path, depth + 1)


def _dense(torch: Any, tensor: Any) -> Any:
    tensor = tensor.detach()
    if tensor.is_nested:
        tensor = torch.cat([part.flatten() for part in tensor.unbind()])
    while hasattr(tensor, "__tensor_flatten__"):  # a wrapper, such as a DTensor
        parts = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
        parts = [_dense(torch, part) for part in parts if isinstance(part, torch.Tensor)]
        tensor = parts[0] if len(parts) == 1 else torch.cat([p.flatten().double() for p in parts])
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.as_subclass(torch.Tensor).resolve_conj().resolve_neg()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor)
    narrow = tensor.is_floating_point() and tensor.element_size() == 1
    unsigned = str(tensor.dtype) in ("torch.uint16", "torch.uint32", "torch.uint64")
    dtype = tensor.dtype
    if narrow:
        dtype = torch.float32
    elif unsigned:
        dtype = torch.int64
    return tensor.to("cpu", dtype, copy=True, memory_format=torch.contiguous_format)


def snapshot(torch: Any, value: Any) -> Any:
    """Of a tensor. Any other value stands for itself."""
    if not isinstance(value, torch.Tensor):
        return value
    strides = None
    memory = None
    ordinary = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
    if ordinary and not (value.is_nested or value.is_meta) and value.numel():
        strides = tuple(value.stride())
        width = value.element_size()
        first = value.storage_offset()
        last = first + sum(step * (size - 1) for step, size in zip(strides, value.shape))
        memory = value.untyped_storage()._cdata, first * width, (last + 1) * width - 1
    return Snapshot(
        value.dtype,
        value.device.type,
        None if value.is_nested else tuple(value.shape),
        None if value.is_meta else _dense(torch, value),
        value.requires_grad,
        strides,
        memory,
    )
