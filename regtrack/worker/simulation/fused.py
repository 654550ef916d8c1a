"""The fused operators that only CUDA has, in plain ones: attention, recurrent cells and bags.

Each takes its arguments by name, as CPU tensors.
"""

from __future__ import annotations

import math
from typing import Any, Callable, Dict

import torch

Given = Dict[str, Any]
_MAXIMUM = 2  # as the mode of an embedding bag


class _Attention:
    """One call's weights, in float32 and with a key and a value for each head."""

    def __init__(self, given: Given, seed: int, *, is_flash: bool) -> None:
        self.query = given["query"].float()
        self.groups = self.query.shape[1] // given["key"].shape[1]
        self.key, self.value = (
            given[n].float().repeat_interleave(self.groups, 1) for n in ("key", "value")
        )
        self.scale = given.get("scale") or 1 / math.sqrt(self.query.shape[-1])
        scores = self.query @ self.key.mT * self.scale
        if given.get("attn_bias") is not None:
            scores = scores + given["attn_bias"]
        if given.get("is_causal"):
            rows, columns = scores.shape[-2:]
            diagonal = columns - rows if is_flash else 0  # flash aligns at the bottom right
            scores = scores.masked_fill(
                ~scores.new_ones(rows, columns).bool().tril(diagonal), -math.inf
            )
        self.logsumexp = scores.logsumexp(-1)
        is_masked = scores.isneginf().all(-1, keepdim=True)
        self.weights = scores.softmax(-1).masked_fill(is_masked, 0)
        keep = 1 - (given.get("dropout_p") or 0)
        draws = torch.Generator("cpu").manual_seed(seed)
        self.kept = (
            (torch.rand(scores.shape, generator=draws, device="cpu") < keep) / keep
            if keep < 1
            else 1
        )

    def output(self) -> Any:
        return (self.weights * self.kept) @ self.value

    def gradients(self, grad: Any) -> list[Any]:
        """Of the query, the key, the value and the bias."""
        of_weights = grad.float() @ self.value.mT * self.kept
        of_scores = self.weights * (of_weights - (of_weights * self.weights).sum(-1, keepdim=True))
        of_key = of_scores.mT @ self.query * self.scale
        of_value = (self.weights * self.kept).mT @ grad.float()
        shared = [each.unflatten(1, (-1, self.groups)).sum(2) for each in (of_key, of_value)]
        return [of_scores @ self.key * self.scale, *shared, of_scores]


def attend(name: str, given: Given, results: dict[str, Any], seed: int) -> None:
    """Fill in the results. The backward finds the seed of the dropout where a card would put it."""
    is_flash = "flash" in name
    if name.endswith("backward"):
        seed = int(given["philox_seed"].flatten().view(torch.int64)[0])
        grad = given.get("grad_out", given.get("grad_out_"))
        gradients = _Attention(given, seed, is_flash=is_flash).gradients(grad)
        for result, values in zip(results.values(), gradients):
            if result is not None:
                result.copy_(values.sum_to_size(result.shape))
        return
    attention = _Attention(given, seed, is_flash=is_flash)
    output, logsumexp = list(results.values())[:2]
    output.copy_(attention.output())
    if logsumexp is not None and logsumexp.numel():  # it may be padded
        logsumexp.flatten(2)[..., : output.shape[2]] = attention.logsumexp
    state: Any = results.get("rng_state", results.get("philox_seed"))
    state.view(-1).view(torch.int64).fill_(seed)


def _gates(given: Given, kind: str) -> Any:
    bias = given.get(f"{kind}_bias")
    return given[f"{kind}_gates"] if bias is None else given[f"{kind}_gates"] + bias


def _lstm(given: Given) -> tuple[Any, ...]:
    """The third result is for the backward."""
    enter, forget, cell, leave = (_gates(given, "input") + _gates(given, "hidden")).chunk(4, 1)
    gates = enter.sigmoid(), forget.sigmoid(), cell.tanh(), leave.sigmoid()
    state = gates[1] * given["cx"] + gates[0] * gates[2]
    return gates[3] * state.tanh(), state, torch.cat(gates, 1)


def _lstm_backward(given: Given) -> tuple[Any, ...]:
    enter, forget, cell, leave = given["workspace"].chunk(4, 1)
    of_output, of_state = (
        0 if given[name] is None else given[name] for name in ("grad_hy", "grad_cy")
    )
    squashed = given["cy"].tanh()
    of_state = of_state + of_output * leave * (1 - squashed**2)
    of_gates = [
        of_state * cell * enter * (1 - enter),
        of_state * given["cx"] * forget * (1 - forget),
        of_state * enter * (1 - cell**2),
        of_output * squashed * leave * (1 - leave),
    ]
    joined = torch.cat(of_gates, 1)
    return joined, of_state * forget, joined.sum(0) if given["has_bias"] else None


def _gru(given: Given) -> tuple[Any, ...]:
    inputs, hidden = (_gates(given, kind).chunk(3, 1) for kind in ("input", "hidden"))
    reset, update = ((inputs[n] + hidden[n]).sigmoid() for n in (0, 1))
    new = (inputs[2] + reset * hidden[2]).tanh()
    return new + update * (given["hx"] - new), torch.cat(
        [reset, update, new, given["hx"], hidden[2]], 1
    )


def _gru_backward(given: Given) -> tuple[Any, ...]:
    reset, update, new, before, hidden_new = given["workspace"].chunk(5, 1)
    grad = given["grad_hy"]
    of_new = grad * (1 - update) * (1 - new**2)
    shared = [
        of_new * hidden_new * reset * (1 - reset),
        grad * (before - new) * update * (1 - update),
    ]
    gates = [torch.cat([*shared, last], 1) for last in (of_new, of_new * reset)]
    return (*gates, grad * update, *(each.sum(0) if given["has_bias"] else None for each in gates))


def as_a_card_bags(given: Given, results: tuple[Any, ...]) -> tuple[Any, ...]:
    """Those of an embedding bag. The CPU leaves out or pads the three that are for the backward."""
    output, _, _, largest = results
    indices = given["indices"]
    offsets = given["offsets"]
    places = torch.arange(len(indices), dtype=offsets.dtype, device="cpu")
    bags = (torch.searchsorted(offsets, places, right=True) - 1).to(indices.dtype)
    counted = bags[indices != given.get("padding_idx", -1)]
    sizes = torch.bincount(counted, minlength=len(offsets)).to(indices.dtype)
    return output, bags, sizes, largest if given.get("mode") == _MAXIMUM else indices.new_empty(0)


CELLS: dict[str, Callable[[Given], tuple[Any, ...]]] = {
    "_thnn_fused_lstm_cell": _lstm,
    "_thnn_fused_lstm_cell_backward_impl": _lstm_backward,
    "_thnn_fused_gru_cell": _gru,
    "_thnn_fused_gru_cell_backward": _gru_backward,
}
