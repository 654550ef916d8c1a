"""What `regtrack doctor --gpu` runs. Run one as `python FILE NAME`."""

import os
import socket
import sys
import time

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def check_op():
    x = torch.randn(64, 64)
    torch.testing.assert_close((x.to(device) @ x.to(device)).cpu(), x @ x, rtol=1e-2, atol=1e-1)


def doubling_kernel():
    import triton

    global tl
    import triton.language as tl

    @triton.jit
    def double(source, target, count, BLOCK: tl.constexpr):
        places = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        inside = places < count
        tl.store(target + places, tl.load(source + places, mask=inside) * 2, mask=inside)

    return double


def check_triton():
    x = torch.randn(1000, device=device)
    doubled = torch.empty_like(x)
    doubling_kernel()[(8,)](x, doubled, 1000, BLOCK=128)
    torch.testing.assert_close(doubled, x * 2)


def check_triton_ahead_of_time():
    """This one needs no device."""
    import triton
    from triton.backends.compiler import GPUTarget

    kinds = {"source": "*fp32", "target": "*fp32", "count": "i32", "BLOCK": "constexpr"}
    for capability in (80, 90):
        source = triton.compiler.ASTSource(doubling_kernel(), kinds, {"BLOCK": 128})
        made = triton.compile(source, target=GPUTarget("cuda", capability, 32))
        assert made.asm["cubin"] and f".target sm_{capability}" in made.asm["ptx"]


def check_inductor():
    def function(x):
        return (x.sin() * 2).softmax(-1)

    x = torch.randn(8, 33, device=device)
    torch.testing.assert_close(torch.compile(function)(x), function(x))


def check_lease():
    torch.ones(1, device=device)
    print("regtrack-metric began", time.time())
    time.sleep(1)
    print("regtrack-metric ended", time.time())


def check_device_assert():
    torch.ones(3, device=device)[torch.tensor([7], device=device)].sum().item()


def check_sandbox():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "it can see the network"
    assert not os.access(torch.__file__, os.W_OK), "it can write to the build"
    check_inductor()


globals()[f"check_{sys.argv[1]}"]()
