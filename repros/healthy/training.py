# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# title = "Healthy programs: models and training"
# oracle = ["eager"]
# ///
"""Programs that torch compiles correctly. Run one as `python FILE NAME BACKEND`."""

import os
import sys

import torch
import torch.nn.functional as F
import torch.utils.checkpoint
from torch import nn

if os.environ.get("REGTRACK_DEVICE") == "cuda":
    torch.set_default_tensor_type(torch.cuda.FloatTensor)  # set_default_device changes tracing


def fast(model, **options):
    return torch.compile(model, backend=sys.argv[2], **options)


def train(model, optimiser, *shape, steps=3):
    compiled = fast(model)
    for _ in range(steps):
        optimiser.zero_grad()
        compiled(torch.randn(*shape)).square().mean().backward()
        optimiser.step()


def mlp(*middle):
    return nn.Sequential(nn.Linear(8, 16), *middle, nn.Linear(16, 4))


def program_sgd():
    model = mlp(nn.GELU())
    train(model, torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), 5, 8)


def program_batch_norm():
    model = nn.Sequential(nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.Tanh(), nn.AvgPool2d(2))
    train(model, torch.optim.Adam(model.parameters()), 3, 2, 8, 8)


def program_dropout():
    model = mlp(nn.SiLU(), nn.Dropout(0.3))
    train(model, torch.optim.AdamW(model.parameters()), 5, 8)


def program_whole_step():
    model = mlp(nn.LayerNorm(16))
    optimiser = torch.optim.SGD(model.parameters(), 0.1, momentum=0.5)

    @fast
    def step(x):
        optimiser.zero_grad()
        loss = model(x).square().mean()
        loss.backward()
        optimiser.step()
        return loss.detach()

    for _ in range(3):
        step(torch.randn(5, 8))


def program_compiled_optimiser():
    model = nn.Linear(4, 2)
    step = fast(torch.optim.Adam(model.parameters()).step)
    for _ in range(2):
        model(torch.randn(3, 4)).sum().backward()
        step()


def program_bfloat16():
    model = mlp(nn.GELU(), nn.LayerNorm(16)).bfloat16()
    fast(model)(torch.randn(32, 8).bfloat16()).float().sum().backward()


def program_autocast():
    model, x = mlp(nn.Softmax(-1)), torch.randn(16, 8)
    with torch.autocast(x.device.type, torch.bfloat16):
        loss = fast(model)(x).float().square().mean()
    loss.backward()


def program_half_round_trip():
    fast(lambda x: (x * 3).half().float().exp().sum(0))(torch.randn(50, 7))


def program_attention():
    q, k, v = (torch.randn(2, 2, 5, 8, requires_grad=True) for _ in range(3))
    fast(lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True))(
        q, k, v
    ).sum().backward()


def program_tied_embedding():
    table, head = nn.Embedding(11, 6), nn.Linear(6, 11, bias=False)
    head.weight = table.weight
    tokens = torch.randint(11, (9,))
    fast(lambda ids: F.cross_entropy(head(table(ids)), ids))(tokens).backward()


def program_checkpoint():
    block = mlp(nn.Tanh())
    call = fast(lambda x: torch.utils.checkpoint.checkpoint(block, x, use_reentrant=False))
    call(torch.randn(3, 8, requires_grad=True)).sum().backward()


def program_accumulated_and_late_backward():
    model = fast(mlp(nn.Tanh()))
    losses = [model(torch.randn(4, 8)).sum() for _ in range(3)]
    (losses[0] + 2 * losses[2]).backward()
    losses[1].backward()


def program_chained_calls():
    cell, start = fast(nn.Linear(4, 4)), torch.randn(2, 4, requires_grad=True)
    state = start * 2
    for _ in range(3):
        state = cell(state).tanh() + state
    torch.autograd.grad(state.sum(), start)


def program_one_output_feeds_another():
    def both(x):
        hidden = x.sin()
        return hidden, hidden.cos().sum(), x

    hidden, total, _ = fast(both)(torch.randn(6, requires_grad=True))
    (hidden.square().sum() + total).backward()


def program_custom_function():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, upstream):
            return 3 * ctx.saved_tensors[0] ** 2 * upstream

    fast(lambda x: Cube.apply(x) + 1)(torch.randn(5, requires_grad=True)).sum().backward()


def program_ill_conditioned_sum():
    fast(lambda x: (x + 1000).sum(0) - 1000 * len(x))(torch.randn(2000, 64))


def program_module_compile():
    model = mlp(nn.BatchNorm1d(16)).eval()
    model.compile(backend=sys.argv[2])
    with torch.inference_mode():
        model(torch.randn(3, 8))


def program_export():
    model = mlp(nn.BatchNorm1d(16))
    batch = torch.export.Dim("batch", min=2)
    program = torch.export.export(model, (torch.randn(3, 8),), dynamic_shapes=({0: batch},))
    module = program.run_decompositions().module()
    for rows in (4, 7):
        module(torch.randn(rows, 8))


def program_export_of_a_mask():
    class Select(nn.Module):
        def forward(self, x):
            return x[x > 0].cumsum(0)

    torch.export.export(Select(), (torch.randn(9),))


globals()[f"program_{sys.argv[1]}"]()
