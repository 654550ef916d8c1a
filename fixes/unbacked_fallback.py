"""Bind the data-dependent sizes of a fallback's output when fresh symbols are ignored."""

from __future__ import annotations

import functools
from typing import Any

from ._patch import Incompatible, NotNeeded, Patch, helper, names_used, target

_SHAPES = "torch.fx.experimental.symbolic_shapes"
_SIGNS_OF_A_CURE = ("symbol_tracking", "fresh_unbacked", "_free_unbacked_symbols_with_path")


def plan() -> list[Patch]:
    kernel = target("torch._inductor.ir", "ExternKernel")
    original = target("torch._inductor.ir", "ExternKernel", "process_kernel").__func__
    names = names_used(original)
    if any(sign in name for name in names for sign in _SIGNS_OF_A_CURE):
        raise NotNeeded("process_kernel tracks its own fresh symbols")
    returns = str(original.__annotations__.get("return", "tuple")).lower()
    if "compute_unbacked_bindings" not in names or "tuple" not in returns:
        raise Incompatible("process_kernel does not return bindings in the known way")
    find_paths = helper(_SHAPES, "_free_unbacked_symbols_with_path")
    state = helper("torch._inductor.virtualized", "V")

    @functools.wraps(original)
    def process_kernel(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
        shape_env = state.fake_mode.shape_env
        if shape_env is None or not shape_env._ignore_fresh_unbacked_symbols_tls():
            return original(cls, *args, **kwargs)
        defined = set(shape_env.var_to_range)
        result = original(cls, *args, **kwargs)
        output, *middle, bindings = result
        # Only what this very call created: every older symbol is defined by an input or an
        # earlier kernel, and must not be read a second time.
        fresh = set(shape_env.var_to_range) - defined
        if bindings or not fresh:
            return result
        return (output, *middle, find_paths(output, (), shape_env=shape_env, pending=fresh) or None)

    return [Patch(kernel, "process_kernel", classmethod(process_kernel))]
