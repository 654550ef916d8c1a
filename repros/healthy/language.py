# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# title = "Healthy programs: Python's ways, state and shapes"
# oracle = ["eager"]
# ///
"""Programs that torch compiles correctly. Run one as `python FILE NAME BACKEND`."""

import collections
import dataclasses
import enum
import inspect
import os
import random
import sys

import numpy as np
import torch

if os.environ.get("REGTRACK_DEVICE") == "cuda":
    torch.set_default_tensor_type(torch.cuda.FloatTensor)  # set_default_device changes tracing
calls = 0


def fast(function, **options):
    return torch.compile(function, backend=sys.argv[2], **options)


def program_in_place():
    def update(x, y):
        x.mul_(2).add_(y, alpha=0.5)
        y[1:3] = 0
        return x.view(2, 3)

    x = torch.ones(6)
    fast(update, fullgraph=True)(x, torch.ones(6))
    assert x.tolist() == [2.5] * 6


def program_views_of_one_tensor():
    base = torch.arange(8.0)
    fast(lambda a, b: a.add_(1).sum() + b.sum())(base[:5], base[3:])
    assert base[0] == 1


def program_side_effects():
    log, counts = [], collections.Counter()

    def noted(x):
        global calls
        calls += 1
        log.append(x.sum())
        counts["calls"] += 1
        return x + calls

    compiled = fast(noted)
    for _ in range(2):
        compiled(torch.randn(3))
    assert calls == len(log) == counts["calls"] == 2


def program_cache_attribute():
    class Cached(torch.nn.Module):
        seen = None

        def forward(self, x):
            self.seen = x if self.seen is None else torch.cat([self.seen, x])
            return self.seen.mean(0)

    model = Cached()
    compiled = fast(model)
    for _ in range(3):
        compiled(torch.randn(2, 3))
    assert len(model.seen) == 6


def program_random_numbers_are_undisturbed():
    def draw():
        return torch.rand(1).item(), random.random(), np.random.rand()

    def seed():
        torch.manual_seed(1), random.seed(1), np.random.seed(1)

    compiled = fast(lambda x: x.cos())
    compiled(torch.ones(2))
    seed()
    expected = draw()
    seed()
    compiled(torch.ones(2))
    assert draw() == expected


def program_torch_generator():
    generator = torch.Generator(torch.empty(0).device).manual_seed(3)
    fast(lambda x: x + torch.randn(4, generator=generator))(torch.ones(4))


def program_python_generator():
    def powers(x):
        for n in range(1, 4):
            yield x**n

    fast(lambda x: sum(p.sum() for p in powers(x)), fullgraph=True)(torch.randn(4))


def program_dataclass_output():
    @dataclasses.dataclass
    class Output:
        hidden: torch.Tensor
        extras: dict
        steps: int = 2

    result = fast(lambda x: Output(x.relu(), {"top": x.max(0)}))(
        torch.randn(3, 4, requires_grad=True)
    )
    result.hidden.sum().backward()


def program_containers():
    Pair = collections.namedtuple("Pair", "left right")

    def mix(pair, scales, *, bias=None):
        named = {name: pair.left * scale for name, scale in sorted(scales.items())}
        return [value + (pair.right if bias is None else bias) for value in named.values()]

    fast(mix, fullgraph=True)(Pair(torch.randn(3), torch.randn(3)), {"a": 1, "b": 2.5})


def program_comparisons_with_other_things():
    class Mode(enum.Enum):
        UP = 1

    def choose(x, mode):
        if x == inspect.Parameter.empty or x is None:
            return x
        return x + 1 if mode is Mode.UP and isinstance(x, torch.Tensor) else x - 1

    fast(choose, fullgraph=True)(torch.randn(3), Mode.UP)


def program_tensor_methods():
    def chain(x):
        y = x.T.contiguous().unsqueeze(0).expand(2, -1, -1).flatten(1)
        y = y.new_zeros(y.size(0), y.shape[-1]).type_as(y).addcmul(y, y, value=2)
        return y.to(torch.float64).sum(dim=-1) / (x.numel() + x.dim() + len(x) + x.stride(0))

    fast(chain, fullgraph=True)(torch.randn(3, 4))


def program_contexts_and_errors():
    def guarded(x):
        try:
            with torch.no_grad():
                if x.dim() > 1:
                    raise ValueError("too many")
                return x
        except ValueError:
            return x.sum(0)

    fast(guarded, fullgraph=True)(torch.randn(2, 3))


def program_graph_break():
    inner = fast(lambda x: x.sin())

    def outer(x):
        y = inner(x)
        print("between graphs")
        return inner(y) if y.sum() > 0 else -y

    fast(outer)(torch.randn(5, requires_grad=True)).sum().backward()


def program_uninitialised_memory():
    def fill(x):
        out = torch.empty(8)
        out[:4] = x
        return out

    fast(fill)(torch.randn(4))


def program_numpy():
    fast(lambda a: np.tanh(a) * 2)(np.linspace(0, 1, 5))


def program_dynamic_shapes():
    compiled = fast(lambda x: x[1:].reshape(-1)[::2].softmax(0) * x.shape[0], dynamic=True)
    for rows in (3, 5, 9):
        compiled(torch.randn(rows, 4))


def program_data_dependent_shapes():
    def pick(x, count):
        n = count.item()
        torch._check(n >= 0)
        return torch.cat([x[x > 0] * 2, x.new_ones(n)]), x.nonzero()

    with torch._dynamo.config.patch(
        capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True
    ):
        fast(pick, fullgraph=True)(torch.randn(9), torch.tensor(3))


def program_indexing():
    def gather(x, index):
        picked = x.index_select(0, index).scatter_add(1, index[:, None] % 4, torch.ones(3, 1))
        return picked.sort(-1).values, picked.argmax(-1), torch.where(x > 0, x, 0).topk(2).indices

    fast(gather, fullgraph=True)(torch.randn(5, 4), torch.tensor([4, 0, 2]))


def program_cond():
    compiled = fast(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), fullgraph=True)
    compiled(torch.ones(3)), compiled(-torch.ones(3))


def program_transforms():
    fast(torch.vmap(torch.func.grad(lambda x: x.sin().sum())), fullgraph=True)(torch.randn(3, 4))


def program_infinities():
    fast(lambda x: (x.log(), 1 / x, x.masked_fill(x < 0, -torch.inf).softmax(0)))(
        torch.tensor([-1.0, 0, 2])
    )


globals()[f"program_{sys.argv[1]}"]()
