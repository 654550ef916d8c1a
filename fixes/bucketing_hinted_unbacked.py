"""Let collective bucketing decide by size hints, while the traced graph stays symbolic."""

from __future__ import annotations

import functools
import inspect
from types import SimpleNamespace
from typing import Any

from ._patch import Incompatible, NotNeeded, Patch, helper, names_used, target

_PENDING_LISTS = ("pending_fresh_unbacked_symbols", "ignorable_fresh_unbacked_symbols")
_FORCING = {"guarding_hint_or_throw", "size_hint", "hint_int", "int"}


def _hint(size: Any, purpose: str) -> int:
    """A plain number for policy. It adds no guard, and must never reach a graph."""
    if isinstance(size, int):
        return size
    shape_env = size.node.shape_env
    backed = getattr(shape_env, "backed_var_to_val", None)
    hints = {
        **(shape_env.var_to_val if backed is None else backed),
        **shape_env.var_to_hint_override,
    }
    value = size.node.expr.subs(hints)
    if value.free_symbols:
        unhinted = ", ".join(sorted(map(str, value.free_symbols)))
        raise RuntimeError(
            f"Collective bucketing needs a size hint for {purpose}, but {unhinted} in {size} has"
            " none. Give one with mark_unbacked(..., hint_override=N), or turn bucketing off."
        )
    return int(value)


def _group_by_hints(original: Any) -> Any:
    @functools.wraps(original)
    def compute_foreach_groups(ag_ins: Any, out_dtypes: Any) -> Any:
        shapes = [tuple(_hint(size, "foreach grouping") for size in t.shape) for t in ag_ins]
        hinted = [SimpleNamespace(shape=s, dtype=t.dtype) for s, t in zip(shapes, ag_ins)]
        return original(hinted, out_dtypes)

    return compute_foreach_groups


def _count_by_hints(original: Any) -> Any:
    import torch

    @functools.wraps(original)
    def bucket_by_mb(gm: Any, *args: Any, **kwargs: Any) -> Any:
        # This pass only reads the graph, and numel() is its one use of sizes. For its duration,
        # each symbolic value answers numel() with the hint.
        values = {id(v): v for v in (node.meta.get("val") for node in gm.graph.nodes)}.values()
        symbolic = [
            v for v in values if isinstance(v, torch.Tensor) and isinstance(v.numel(), torch.SymInt)
        ]
        for value in symbolic:
            value.numel = functools.partial(_hint, value.numel(), "bucket byte accounting")
        try:
            return original(gm, *args, **kwargs)
        finally:
            for value in symbolic:
                del value.numel

    return bucket_by_mb


def _trace_apart_from_pending(original: Any) -> Any:
    detect_fake_mode = helper("torch._guards", "detect_fake_mode")

    @functools.wraps(original)
    def trace(fn: Any, inps: Any) -> Any:
        # Symbols that the caller has yet to bind are not this trace's to account for.
        shape_env = getattr(detect_fake_mode(inps), "shape_env", None)
        lists = [getattr(shape_env, name, []) for name in _PENDING_LISTS]
        saved = [list(symbols) for symbols in lists]
        for symbols in lists:
            symbols.clear()
        try:
            return original(fn, inps)
        finally:
            for symbols, was in zip(lists, saved):
                symbols[:] = was

    return trace


def _expect(function: Any, *parameters: str) -> Any:
    if tuple(inspect.signature(function).parameters)[: len(parameters)] != parameters:
        raise Incompatible(f"{function.__name__} no longer takes {', '.join(parameters)}")
    return function


def plan() -> list[Patch]:
    module = target("torch._inductor.fx_passes.bucketing")
    shape_env = target("torch.fx.experimental.symbolic_shapes", "ShapeEnv")
    if "var_to_hint_override" not in names_used(getattr(shape_env, "_init", shape_env.__init__)):
        raise NotNeeded("this torch has no hints for unbacked sizes")
    patches = []
    groups = getattr(module, "_compute_foreach_groups", None)
    if groups and names_used(groups) & _FORCING:
        if names_used(groups) & {"is_contiguous", "stride", "device", "numel"}:
            raise Incompatible("_compute_foreach_groups reads more than shapes and dtypes")
        patches.append(
            Patch(module, groups.__name__, _group_by_hints(_expect(groups, "ag_ins", "out_dtypes")))
        )
    greedy = getattr(module, "greedy_bucket_collective_by_mb", None)
    if greedy and "numel" in names_used(greedy):
        patches.append(Patch(module, greedy.__name__, _count_by_hints(_expect(greedy, "gm"))))
    trace = getattr(module, "_trace", None)
    if trace and not any("unbacked" in name for name in names_used(trace)):
        patches.append(
            Patch(module, "_trace", _trace_apart_from_pending(_expect(trace, "fn", "inps")))
        )
    if not patches:
        raise NotNeeded("bucketing decides by hints already")
    return patches
