"""Public reports of bugs on CUDA, each in our own code. Run one as `python FILE NUMBER`.

A function is named after its issue in pytorch/pytorch. Its docstring gives the release to try, and
what was reported: `wrong-value`, or the error as a signature.
"""

import os
import sys

import torch
import torch.nn.functional as F

on = {"device": os.environ.get("REGTRACK_DEVICE", "cuda")}


def check(function, *inputs, exactly=False, **options):
    want = function(*(each.clone() for each in inputs))
    got = torch.compile(function, **options)(*(each.clone() for each in inputs))
    tolerance = 0 if exactly else 1e-3
    torch.testing.assert_close(got, want, rtol=tolerance, atol=tolerance)


def report_155690():
    """2.9.1 wrong-value"""
    same = torch.compile(lambda x: x.view(-1, 1).view(x.shape), fullgraph=True)
    for shape in ((4, 128, 16), (4, 171, 6)):
        for matrix in torch.randn(shape, **on):
            torch.testing.assert_close(same(matrix), matrix)


def report_163420():
    """2.9.1 InductorError"""

    def fill(matrix, value):
        return matrix.clone().fill_diagonal_(value.item())

    torch._dynamo.config.capture_scalar_outputs = True
    inputs = [torch.ones(shape, **on, requires_grad=True) for shape in ((1, 1), ())]
    torch.compile(fill, fullgraph=True, dynamic=True)(*inputs).sum().backward()


def report_163572():
    """2.9.1 AssertionError:was invalid, but is output"""
    torch._inductor.config.emulate_precision_casts = True
    emptied = torch.compile(
        lambda x: x.clone().zero_().view(99).clone().zero_(), fullgraph=True, dynamic=True
    )
    emptied(torch.rand(11, 3, 3, **on, requires_grad=True)).sum().backward()


def report_171493():
    """2.9.1 wrong-value"""

    def shares(values, group):
        values = values**2 + 0.01
        totals = values.new_zeros(group.max() + 1, 1).index_add_(0, group, values)
        return values / (totals[group] + 1e-6)

    check(shares, torch.ones(1024, 1, **on), torch.zeros(1024, dtype=torch.long, **on))


def report_174069():
    """2.11.0 wrong-value"""
    flags = torch.zeros(2, 8, 16, dtype=torch.bool, **on)
    flags[:, 5:] = True
    check(lambda flags: flags.max(1)[1], flags)


def report_174695():
    """2.11.0 wrong-value"""

    def gathered(*parts):
        copies = [part.to("cpu", non_blocking=True) for part in parts]
        done = torch.Event()
        done.record()
        done.synchronize()
        return torch.cat(copies)

    check(gathered, *torch.rand(8, 1000, dtype=torch.float16, **on))


def report_176565():
    """2.9.1 wrong-value"""
    check(lambda x: x.bfloat16().float(), torch.randn(4, 4, **on), exactly=True)


def report_179561():
    """2.11.0 wrong-value"""
    torch._inductor.config.emulate_precision_casts = True
    inputs = torch.randn(4, 32, 32, **on), torch.randn(32, 32, **on)
    check(lambda x, w: F.silu((x @ w).bfloat16().float()).sum(1), *inputs)


def report_179931():
    """2.11.0 wrong-value"""
    images = torch.randn(4, 2049, 8, 8, **on)
    check(lambda x: F.adaptive_avg_pool2d(x, 7).flatten(1).sum(-1), images)


def report_180221():
    """2.11.0 TypeError:list indices must be integers"""
    check(
        lambda x, shift: (x + shift).cumsum(1), torch.randn(1, 160, 32, **on), torch.randn(32, **on)
    )


def report_182343():
    """2.11.0 wrong-value"""
    inputs = torch.tensor([0, 3, 7, 12], **on), torch.arange(12, **on)
    check(lambda ends, places: torch.searchsorted(ends[1:], places, right=True), *inputs)


def report_183986():
    """2.12.1 wrong-value"""

    def spread(rows, places):
        return rows.new_zeros(1, 8).expand(4, -1).index_add(0, places, rows)

    check(spread, torch.ones(3, 8, **on), torch.tensor([0, 1, 0], **on))


def report_188322():
    """2.14.1 wrong-value"""
    from torch.nn.attention.flex_attention import BlockMask, flex_attention

    blocks = torch.tensor([[[[0, 0], [1, 0]]]], dtype=torch.int32, **on)
    mask = BlockMask.from_kv_blocks(torch.ones_like(blocks[..., 0]), blocks, BLOCK_SIZE=256)
    inputs = torch.randn(3, 1, 1, 512, 128, dtype=torch.bfloat16, **on)
    results = [
        torch.compile(flex_attention)(*inputs, block_mask=mask, kernel_options={"BACKEND": name})
        for name in ("FLASH", "TRITON")
    ]
    torch.testing.assert_close(*results, rtol=5e-2, atol=5e-2)


def report_193751():
    """2.13.0 wrong-value"""
    torch.manual_seed(1234)
    images = torch.randn(4, 4, 8, 8).to(**on, memory_format=torch.channels_last)
    check(lambda x: x.mean(-1).argmax(), images)


def report_197002():
    """2.14.1 :triton.language.bfloat16"""

    def halved(x):
        return (
            torch.div(torch.arange(32, dtype=x.dtype, device=x.device), 2, rounding_mode="floor")
            + x
        )

    torch.compile(halved)(torch.ones(32, dtype=torch.bfloat16, **on))


def report_197088():
    """2.14.1 wrong-value"""
    check(lambda x: x.new_zeros(2, 3, device="cpu"), torch.ones(5, **on), mode="reduce-overhead")


def report_197519():
    """2.14.1 wrong-value"""
    torch.ones(1, **on)
    for pinned in (True, False):
        torch.compiler.reset()
        made = torch.compile(lambda pinned=pinned: torch.tensor([1, 2, 3], pin_memory=pinned))()
        assert made.is_pinned() == pinned


def report_198033():
    """2.14.1 wrong-value"""

    def mirrored(x):
        torch._foreach_add_([x], [x.flip(0)])
        return x

    check(mirrored, torch.rand(1024, 1024, **on))


def report_198101():
    """2.14.1 wrong-value"""

    def doubled(x):
        halves = (x.view(torch.int32) * 2).sub_(-4)
        x[:, 2:5] = 2
        return halves.view(torch.int64)

    check(doubled, torch.arange(-12, 12, **on).reshape(4, 6), exactly=True)


def report_198280():
    """2.14.1 wrong-value"""
    transposed = torch.compile(lambda x: x.copy_(x.mT * 1.0))
    for count in (652, 80000):
        matrices = torch.rand(count, 5, 5, **on)
        torch.testing.assert_close(transposed(matrices.clone()), matrices.mT)


globals()[f"report_{sys.argv[1]}"]()
