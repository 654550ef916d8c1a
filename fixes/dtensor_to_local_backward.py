"""Reuse the saved spec in to_local()'s backward without guarding on symbolic strides."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any

from ._patch import Incompatible, NotNeeded, Patch, helper, names_used, target

_SHAPES = "torch.fx.experimental.symbolic_shapes"


def _left_to_check(shape: Any, stride: Any, other_shape: Any, other: Any) -> list[Any] | None:
    """The equalities to assert for two strides to agree. None when they provably differ."""
    from torch._prims_common import check_contiguous_sizes_strides
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    def contiguous(sizes: Any, strides: Any) -> bool:
        return bool(check_contiguous_sizes_strides(sizes, strides, false_if_dde=True))

    if len(stride) != len(other):
        return None
    unproven = [(a, b) for a, b in zip(stride, other) if not guard_or_false(a == b)]
    if not unproven or (contiguous(other_shape, stride) and contiguous(other_shape, other)):
        return []
    if any(guard_or_false(a != b) for a, b in unproven):
        return None
    # Sharded on an inner dimension, the strides are u and 2 * u. Only u == 0 keeps them from
    # provably differing, so asserting equality would fail at run time.
    if contiguous(shape, stride) and contiguous(other_shape, other):
        return []
    return [a == b for a, b in unproven]


def _strides_agree(grad: Any, local_stride: Any, meta: Any) -> bool:
    import torch

    to_local = _left_to_check(grad.shape, grad.stride(), grad.shape, local_stride)
    if to_local is None:
        return False
    to_spec = _left_to_check(grad.shape, local_stride, meta.shape, meta.stride)
    if to_spec is None:
        return False
    for equality in (*to_local, *to_spec):
        torch._check(equality, lambda: "to_local() got a gradient laid out unlike its output")
    return True


def plan() -> list[Patch]:
    if not target("torch.distributed").is_available():
        raise NotNeeded("this torch was built without torch.distributed")
    api = target("torch.distributed.tensor._api")
    function = target("torch.distributed.tensor._api", "_ToTorchTensor")
    old_forward, old_backward = function.forward, function.backward
    saved, used = names_used(old_forward), names_used(old_backward)
    if "compute_global_tensor_info" not in used or any("stride" in name for name in saved):
        raise NotNeeded("to_local()'s backward does not start by recomputing strides")
    takes = list(inspect.signature(old_forward).parameters)
    if (
        takes != ["ctx", "input", "grad_placements"]
        or not {"dtensor_spec", "grad_placements"} <= saved
    ):
        raise Incompatible("_ToTorchTensor.forward does not save its spec in the known way")
    helper(_SHAPES, "guard_or_false")
    check = helper("torch._prims_common", "check_contiguous_sizes_strides")
    if "false_if_dde" not in inspect.signature(check).parameters:
        raise Incompatible("check_contiguous_sizes_strides has no false_if_dde")
    normalises = "_normalize_placements_for_grad" in used
    default_placements = api._normalize_placements_for_grad if normalises else tuple

    @functools.wraps(old_forward)
    def forward(ctx: Any, input: Any, grad_placements: Any) -> Any:
        ctx.forward_local_stride = input._local_tensor.stride()
        return old_forward(ctx, input, grad_placements)

    @functools.wraps(old_backward)
    def backward(ctx: Any, grad_output: Any) -> Any:
        spec, stride = ctx.dtensor_spec, getattr(ctx, "forward_local_stride", None)
        placements = tuple(ctx.grad_placements or default_placements(spec.placements))
        if (
            grad_output is None
            or stride is None
            or placements != spec.placements
            or not _strides_agree(grad_output, stride, spec.tensor_meta)
        ):
            return old_backward(ctx, grad_output)
        if "from_local" in used:  # where torch keeps this step differentiable, so do we
            layout = {"shape": spec.shape, "stride": spec.stride}
            return api.DTensor.from_local(grad_output, spec.mesh, placements, **layout), None
        return api.DTensor(
            grad_output, copy.copy(spec), requires_grad=grad_output.requires_grad
        ), None

    return [
        Patch(function, "forward", staticmethod(forward)),
        Patch(function, "backward", staticmethod(backward)),
    ]
