"""What torch itself says of an operator on CUDA: its results' layout, and the devices it takes."""

from __future__ import annotations

import functools
import importlib
import re
from typing import Any

from .. import torch_hooks
from ..hooking import lookup


def foreseen(torch: Any, operator: Any, args: Any, kwargs: Any, device: str = "cuda") -> list[Any]:
    """The results of its meta kernel, as a flat list, were its CUDA arguments on this device."""

    def fake(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        place = device if value.is_cuda else "cpu"
        return torch.empty_strided(value.shape, value.stride(), dtype=value.dtype, device=place)

    with lookup(torch_hooks.FAKE_MODE)():
        args, kwargs = torch.utils._pytree.tree_map(fake, (args, kwargs))
        results = operator(*args, **kwargs)
    return list(results) if isinstance(results, (tuple, list)) else [results]


def cuda_strides(
    torch: Any, operator: Any, args: Any, kwargs: Any, results: list[Any]
) -> list[Any]:
    """For each of the CPU's results, its strides on a card, or None if they are the same.

    A meta kernel that says the same for both devices may just be wrong, and is not followed.
    """
    same = [None] * len(results)
    tensors = [each for each in (*args, *results) if isinstance(each, torch.Tensor)]
    if operator._schema.is_mutable or all(each.dim() < 2 for each in tensors):
        return same
    if (
        all(each.is_contiguous() for each in tensors)
        and operator.overloadpacket.__name__ != "convolution"
    ):
        return same
    try:
        on_card, on_cpu = (
            foreseen(torch, operator, args, kwargs, each) for each in ("cuda", "cpu")
        )
    except Exception:  # it has no meta kernel, or its sizes are data
        return same
    return [
        card.stride()
        if isinstance(card, torch.Tensor)
        and isinstance(cpu, torch.Tensor)
        and card.shape == real.shape
        and card.stride() != cpu.stride()
        else None
        for real, card, cpu in zip(results, on_card, on_cpu)
    ]


@functools.lru_cache(maxsize=None)
def _unchecked() -> frozenset[str]:
    table = (
        importlib.import_module("torchgen").__path__[0]
        + "/packaged/ATen/native/native_functions.yaml"
    )
    with open(table, encoding="utf-8") as file:
        entries = file.read().split("\n- func: ")[1:]
    # An elementwise operator is listed so too, but its TensorIterator makes the check.
    return frozenset(
        re.split(r"[.(]", entry, maxsplit=1)[0]
        for entry in entries
        if re.search(r"device_check: NoCheck(?!.*TensorIterator)", entry)
    )


def may_mix_devices(torch: Any, operator: Any) -> bool:
    """Whether the dispatcher leaves it to the kernel to check the devices."""
    is_elementwise = torch.Tag.pointwise in operator.tags
    return not is_elementwise and operator.overloadpacket.__name__ in _unchecked()
