"""What a hunt's programs are made of: operators, producers of a size, layouts and later steps."""

from typing import Literal

import msgspec

Mode = Literal["aot_eager", "export", "inductor"]
MODES: tuple[Mode, ...] = ("aot_eager", "export", "inductor")  # the cheapest first
MARKED = "mark_unbacked"  # the one producer that works before the compiled call
# By name: a line that makes what all tensors share, and how each is cut to the rows of `keep`.
PRODUCERS = {
    "nonzero": ("rows = keep.nonzero()[:, 0]", "{x}.index_select({dim}, rows)"),
    "mask": ("", "{x}[{skipped}keep]"),
    "item": ("n = keep.sum().item()", "{x}[{skipped}:n]"),
    "tolist": (
        "sizes = torch.stack([keep.sum(), (~keep).sum()]).tolist()",
        "{x}.split(sizes, {dim})[0]",
    ),
    "unique": ("rows = keep.nonzero().unique()", "{x}.index_select({dim}, rows)"),
    "repeat_interleave": ("", "{x}.repeat_interleave(keep.long(), {dim})"),
    MARKED: ("", "{x}[{skipped}keep]"),
}
# What may lie between a cut and the operator. None changes the tensor's values or its shape.
LAYOUTS = (
    "{x}",
    "{x}.transpose(0, -1).contiguous().transpose(0, -1)",
    "torch.stack([{x}, {x}], -1)[..., 0]",
)
# Two more unbacked symbols for a step: one that equals the first, and one of about half of it.
SYMBOLS = {"count": "keep.sum().item()", "half": "keep[::2].nonzero()[:, 0]"}
# What may follow the operator, by what a finding calls it.
STEPS = {
    "add_": "out = out.clone().add_(1)",
    "mul_ on a slice": "out[1:] *= 2",
    "fill_ on a slice": "out[::2] = 1",
    "index_put_": "out[{half}] = 1",
    "copy_ from a row": "out = out.clone().copy_(out[:1])",
    "flatten": "out = out.flatten()",
    "transpose": "out = out.transpose(0, -1)",
    "reshape to a count of rows": "out = out.reshape({count}, -1)",
    "reshape to a count of columns": "out = out.reshape(-1, {count})",
    "expand": "out = out.expand(2, *out.shape)",
    "expand of a row": "out = out[:1].expand_as(out)",
    "cat": "out = torch.cat([out, out * 2])",
    "cat with another size": "out = torch.cat([out.flatten(), {half}])",
    "outer product": "out = out.flatten()[:, None] * {half}",
    "mul by another size": "out = out * torch.arange({count}, device=out.device)",
    "mul by a static size": "out = out.transpose(0, -1) * keep.cumsum(0)",
    "where with a static size": "out = torch.where(keep, out.transpose(0, -1), 2)",
    "broadcast with a static size": "out = torch.broadcast_tensors(out.transpose(0, -1), keep)[0]",
    "mul by a row": "out = out * out[:1]",
    "mul by a sum": "out = out * out.sum(0, keepdim=True)",
    "sum": "out = out.sum(0)",
    "mean": "out = out.mean(0)",
    "cumsum": "out = out.cumsum(0)",
    "slice from 1": "out = out[1:]",
    "slice from the end": "out = out[-2:]",
    "slice with a step": "out = out[::2]",
    "slice to half the size": "out = out[: out.shape[0] // 2]",
    "slice to a count": "out = out[: {count} - 1]",
    "select by a count": "out = out[{count} - 1]",
    "index": "out = out[{half}]",
    "a second mask": "out = out[out > 0]",
    "pad": "out = torch.nn.functional.pad(out, (1, 0))",
    "a size as a number": "out = out / (out.shape[0] + 1)",
    "the input's size as a number": "out = out / (x.numel() + 1)",
    "a size that is computed": "out = out.new_ones(out.numel() % 3 + 1) * out.sum()",
    "cond": "out = torch.cond(keep.sum() > 1, lambda t: t + 1, lambda t: t * 2, (out,))",
    "while_loop": (
        "_, out = torch.while_loop(lambda i, t: i < 3, lambda i, t: (i + 1, t * 2),"
        " (keep.sum(), out))"
    ),
}


class Tensor(msgspec.Struct, frozen=True):
    """What one tensor of a sample is like."""

    shape: tuple[int, ...]
    dtype: str
    low: float | int
    high: float | int


class OperatorSample(msgspec.Struct, frozen=True):
    """One call of an operator, with {0}, {1} and so on for its tensors."""

    call: str
    tensors: tuple[Tensor, ...]
    gives_several: bool = False  # results
    reaches: tuple[str, ...] = ()  # the ATen operators that eager runs for it

    @property
    def dims_to_cut(self) -> list[int]:
        return [dim for dim, size in enumerate(self.tensors[0].shape) if size > 2]


class Operator(msgspec.Struct, frozen=True):
    """An entry of the build's op_db."""

    name: str
    samples: tuple[OperatorSample, ...]
    differentiable: bool
    is_listed: bool  # among torch's expected failures with unbacked sizes

    @property
    def reaches(self) -> set[str]:
        return {name for sample in self.samples for name in sample.reaches}
