"""Prune unprovable shardings when DTensor propagates a transpose."""

from __future__ import annotations

from ._patch import Incompatible, NotNeeded, Patch, target


def plan() -> list[Patch]:
    import torch

    if not target("torch.distributed").is_available():
        raise NotNeeded("this torch was built without torch.distributed")
    propagator = target(
        "torch.distributed.tensor", "DTensor", "_op_dispatcher", "sharding_propagator"
    )
    entry = getattr(propagator, "op_single_dim_strategy_funcs", {}).get(torch.ops.aten.t.default)
    if entry is None:
        raise NotNeeded("aten.t has no single-dim strategy")
    if not hasattr(entry, "allow_unbacked_sharding"):
        raise Incompatible("the strategy of aten.t has no allow_unbacked_sharding")
    if entry.allow_unbacked_sharding is not None:
        raise NotNeeded("aten.t already says what to do with unprovable shardings")
    return [Patch(entry, "allow_unbacked_sharding", False)]
