"""Programs over unbacked sizes: an operator's sample, a way to cut its tensors, and a mode."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from regtrack.support.files import digest

Mode = Literal["aot_eager", "export", "inductor"]
MODES: tuple[Mode, ...] = ("aot_eager", "export", "inductor")  # the cheapest first
_NAMES = "xyzw"  # of a sample's tensors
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
}
# What may lie between a cut and the operator. None changes the tensor's values or its shape.
_LAYOUTS = (
    "{x}",
    "{x}.transpose(0, -1).contiguous().transpose(0, -1)",
    "torch.stack([{x}, {x}], -1)[..., 0]",
)
# What may follow the operator.
_SEQUELS = (
    "{y}",
    "{y}.clone().add_(1)",
    "{y}.flatten()",
    "torch.cat([{y}.flatten(), {y}.flatten()])",
    "{y}.sum(0)",
    "{y}[1:]",
    "{y}.new_ones({y}.numel() + 1) * {y}.sum()",
    "torch.cond(keep.sum() > 1, lambda t: t + 1, lambda t: t * 2, ({y},))",
)
_SCRIPT = """\
import torch
from torch.testing import assert_close, make_tensor
from torch.utils._pytree import tree_leaves

torch._dynamo.config.capture_scalar_outputs = True
torch._dynamo.config.capture_dynamic_output_shape_ops = True
torch.manual_seed(0)
tensors = [{tensors}]


{function}


def run(function, size):
    inputs = [each.clone(){wants_grad} for each in tensors]
    result = function(torch.arange({size}{on}) < size, *inputs)
{backward}


compiled = {compiled}
for size in {sizes}:
    assert_close(run(compiled, size), run({eager}, size), equal_nan=True)
"""
_BACKWARD = """\
    outputs = [each for each in tree_leaves(result) if getattr(each, "requires_grad", False)]
    torch.autograd.backward([each.abs().square().sum() for each in outputs])
    return result, [torch.zeros_like(x) if x.grad is None else x.grad for x in inputs]"""


class Tensor(msgspec.Struct, frozen=True):
    """What one tensor of a sample is like."""

    shape: tuple[int, ...]
    dtype: str
    low: float | int
    high: float | int


class Sample(msgspec.Struct, frozen=True):
    """One call of an operator, with {0}, {1} and so on for its tensors."""

    call: str
    tensors: tuple[Tensor, ...]


class Operator(msgspec.Struct, frozen=True):
    """An entry of the build's op_db."""

    name: str
    samples: tuple[Sample, ...]
    differentiable: bool
    is_listed: bool  # among torch's expected failures with unbacked sizes


@dataclass(frozen=True)
class Program:
    """It compiles once, and compares with eager at each of its sizes."""

    operator: Operator
    sample: Sample
    dim: int
    mode: Mode
    device: str
    producer: str = "nonzero"
    layout: str = _LAYOUTS[0]
    sequel: str = _SEQUELS[0]
    backward: bool = False
    sizes: tuple[int, ...] = ()  # those that eager accepts; none until that is known
    is_backed: bool = False  # the control: the tensors are cut before the compiled call

    @property
    def size(self) -> int:
        return self.sample.tensors[0].shape[self.dim]

    @property
    def key(self) -> str:
        return digest(replace(self, sizes=()).source())

    @property
    def is_plain(self) -> bool:
        """Whether it says something of its operator alone."""
        return (self.producer, self.layout, self.sequel) == ("nonzero", _LAYOUTS[0], _SEQUELS[0])

    def _cuts(self) -> dict[str, str]:
        """By each tensor that has the dimension: counted from its end, or else from its start."""
        cuts = {}
        rank = len(self.sample.tensors[0].shape)
        for name, tensor in zip(_NAMES, self.sample.tensors, strict=False):
            places = (self.dim + len(tensor.shape) - rank, self.dim)
            for dim in places:
                if 0 <= dim < len(tensor.shape) and tensor.shape[dim] == self.size:
                    cuts[name] = PRODUCERS[self.producer][1].format(
                        x=name, dim=dim, skipped=":, " * dim
                    )
                    break
        return cuts

    def _function(self) -> tuple[str, str, str]:
        """Its definition, the code that compiles it, and the code for it in eager."""
        names = _NAMES[: len(self.sample.tensors)]
        parameters = ", ".join(["keep", *names])
        cuts = self._cuts()
        cutting = [PRODUCERS[self.producer][0], f"{', '.join(cuts)} = {', '.join(cuts.values())}"]
        arguments = [self.layout.format(x=name) if name == "x" else name for name in names]
        call = self.sample.call.format(*arguments)
        if self.sequel == _SEQUELS[0]:
            working = [f"return {call}"]
        else:
            working = [f"out = tree_leaves({call})[0]", f"return {self.sequel.format(y='out')}"]

        def defined(head: str, lines: Sequence[str], margin: str = "    ") -> str:
            return "\n".join([head, *(margin + line for line in lines if line)])

        backend = "inductor" if self.mode == "inductor" else "aot_eager"
        if self.is_backed:
            inner = defined(f"def operate({parameters}):", working)
            outer = defined(
                f"def f({parameters}, work=operate):", [*cutting, f"return work({parameters})"]
            )
            compiled = f"torch.compile(operate, backend={backend!r}, fullgraph=True, dynamic=True)"
            return f"{inner}\n{outer}", f"lambda *given, work={compiled}: f(*given, work)", "f"
        if self.mode == "export":
            head = f"class Model(torch.nn.Module):\n    def forward(self, {parameters}):"
            example = f"(torch.ones({self.size}, dtype=torch.bool{self._on}), *tensors)"
            return (
                defined(head, [*cutting, *working], " " * 8),
                f"torch.export.export(Model(), {example}).run_decompositions().module()",
                "Model()",
            )
        return (
            defined(f"def f({parameters}):", [*cutting, *working]),
            f"torch.compile(f, backend={backend!r}, fullgraph=True)",
            "f",
        )

    @property
    def _on(self) -> str:
        return "" if self.device == "cpu" else ', device="cuda"'

    def source(self) -> str:
        device = "cpu" if self.device == "cpu" else "cuda"
        tensors = (
            f"make_tensor({list(t.shape)}, dtype={t.dtype}, low={t.low}, high={t.high},"
            f" device={device!r})"
            for t in self.sample.tensors
        )
        function, compiled, eager = self._function()
        return _SCRIPT.format(
            tensors=", ".join(tensors),
            function=function,
            wants_grad=".requires_grad_(each.is_floating_point())" if self.backward else "",
            size=self.size,
            on=self._on,
            backward=_BACKWARD if self.backward else "    return result",
            compiled=compiled,
            sizes=list(self.sizes),
            eager=eager,
        )

    def in_eager(self) -> str:
        """Code that leaves in `accepted` the sizes at which eager runs, twice alike."""
        definitions = self.source().partition("\ncompiled = ")[0]
        eager = self._function()[2]
        return (
            f"{definitions}\naccepted = []\nfor size in {[self.size, 2, 1, 0]}:\n    try:\n"
            f"        assert_close(run({eager}, size), run({eager}, size), equal_nan=True)\n"
            "        accepted.append(size)\n    except Exception:\n        pass\n"
        )


def dims_to_cut(sample: Sample) -> list[int]:
    return [dim for dim, size in enumerate(sample.tensors[0].shape) if size > 2]


def plain_program(operator: Operator, mode: Mode, device: str) -> Program:
    sample = operator.samples[0]
    backward = operator.differentiable and mode != "export"
    return Program(operator, sample, dims_to_cut(sample)[0], mode, device, backward=backward)


def _drawn(operator: Operator, device: str, chance: random.Random) -> Program:
    sample = chance.choice(operator.samples)
    (mode,) = chance.choices(MODES, weights=(5, 2, 3))
    return Program(
        operator,
        sample,
        chance.choice(dims_to_cut(sample)),
        mode,
        device,
        producer=chance.choice(list(PRODUCERS)),
        layout=chance.choice([_LAYOUTS[0], *_LAYOUTS]),
        sequel=chance.choice(_SEQUELS) if chance.random() < 0.5 else _SEQUELS[0],
        backward=operator.differentiable and mode != "export" and chance.random() < 0.6,
    )


def programs(
    operators: Sequence[Operator], device: str, seed: int, rounds: int
) -> Iterator[Program]:
    """Each operator by itself in each mode, and then `rounds` times in some setting."""
    chance = random.Random(seed)
    usable = [operator for operator in operators if operator.samples]
    chance.shuffle(usable)
    for mode, operator in itertools.product(MODES, usable):
        yield plain_program(operator, mode, device)
    for _, operator in itertools.product(range(rounds), usable):
        yield _drawn(operator, device, chance)
