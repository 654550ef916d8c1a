"""For `reduce`: note what each marked expression of a script comes to, as it runs in eager."""

from __future__ import annotations

import builtins
import math
import re
import sys
from typing import Any

from ..importing import when_imported

_MAX_ITEMS = 8
_MAX_VALUES = 64
_DEVICE_FAULT = re.compile(r"(CUDA|HIP)( driver)? error|Triton Error")


def _literal(value: Any) -> str | None:
    if (
        value is None
        or type(value) in (bool, int)
        or (type(value) is float and math.isfinite(value))
    ):
        return repr(value)
    if type(value) is str:
        return repr(value) if len(value) < 40 else None
    if type(value).__module__ == "torch" and type(value).__name__ in ("dtype", "device"):
        return repr(value.type) if hasattr(value, "index") else str(value)
    if type(value) is dict and len(value) <= 2 * _MAX_ITEMS:
        pairs = [(_literal(key), _literal(item)) for key, item in value.items()]
        if all(key and item for key, item in pairs):
            return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}"
    if (type(value) in (list, tuple) or type(value).__name__ == "Size") and len(
        value
    ) <= _MAX_ITEMS:
        items = [_literal(item) for item in value]
        if None not in items:
            inner = ", ".join(map(str, items))
            if type(value) is list:
                return f"[{inner}]"
            return f"({inner},)" if len(items) == 1 else f"({inner})"
    return None


def _layer(module: Any) -> str | None:
    """Code that makes another of one of torch's own layers, with new weights."""
    if not type(module).__module__.startswith("torch.nn.modules"):
        return None
    parts = [_layer(child) for child in module.children()]
    if None in parts:
        return None
    if type(module).__name__ == "Sequential" and len(parts) <= _MAX_ITEMS:
        return f"torch.nn.Sequential({', '.join(map(str, parts))})"
    if parts:
        return None
    code = f"torch.nn.{module!r}"
    if not module.training:
        code += ".eval()"
    for weight in list(module.parameters())[:1]:
        if weight.device.type != "cpu":
            code += f".to({weight.device.type!r})"
        if str(weight.dtype) != "torch.float32":
            code += f".to({weight.dtype})"
    return code


def describe(value: Any) -> dict[str, Any]:
    torch: Any = sys.modules.get("torch")
    tensor: Any = getattr(torch, "Tensor", ())
    if not isinstance(value, tensor):
        module = hasattr(value, "named_parameters") and not isinstance(value, type)
        if module:
            return {"kind": "Module", "layer": _layer(value)}
        return {"literal": _literal(value), "kind": type(value).__name__}
    about = {
        "kind": "Tensor",
        "shape": list(value.shape),
        "dtype": str(value.dtype),
        "device": value.device.type,
        "requires_grad": value.requires_grad,
    }
    data = value.detach()
    if data.numel() and not data.is_complex() and bool(data.isfinite().all()):
        about.update(low=data.min().item(), high=data.max().item())
        if data.numel() <= _MAX_VALUES:
            about["values"] = data.tolist()
    return about


def install(values: dict[str, Any]) -> None:
    is_tracing: Any = bool

    def on_compiler(module: Any) -> None:
        nonlocal is_tracing
        is_tracing = getattr(module, "is_dynamo_compiling", bool)

    def record(number: int, value: Any) -> Any:
        if is_tracing():  # torch.cond traces its branches even in eager
            return value
        known = values.get(str(number))
        try:
            if known is None:
                values[str(number)] = describe(value)
            elif known.get("literal") and known["literal"] != _literal(value):
                known["varies"] = True
        except Exception as error:  # traced, sparse, or otherwise without plain values
            if _DEVICE_FAULT.search(str(error)):  # reading a value waits for the kernel at fault
                raise
            values.setdefault(str(number), {"kind": "unknown"})
        return value

    when_imported("torch.compiler", on_compiler)
    vars(builtins)["__record__"] = record
