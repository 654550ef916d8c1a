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


def check_last_kernel():
    """Nothing here waits for the kernel, so plain Python exits with 0."""
    torch.ones(3, device=device)[torch.tensor([7], device=device)]


def check_chosen_gpu():
    leased = os.environ["CUDA_VISIBLE_DEVICES"]
    os.environ["CUDA_VISIBLE_DEVICES"] = "63"
    card = f"GPU-{torch.cuda.get_device_properties(0).uuid}"
    assert torch.cuda.device_count() == 1 and (card == leased or leased.isdigit()), (card, leased)


def check_first_use():
    torch.compile(lambda: torch.randn(8, device=device) * 2, backend="aot_eager")()


def check_half_the_card():
    width = 4096
    count = int(torch.cuda.mem_get_info()[1] / 2 / (4 * width * width))
    layers = [torch.nn.Linear(width, width, bias=False, device=device) for _ in range(count)]
    with torch.no_grad():
        model = torch.compile(torch.nn.Sequential(*layers), backend="eager")
        model(torch.randn(1, width, device=device))


def check_compile_workers():
    check_inductor()
    assert torch._inductor.config.compile_threads == 1, "kernels compile where no fix is applied"


def check_cudagraphs():
    function = torch.compile(lambda x: x.sin() * 2, mode="reduce-overhead")
    for _ in range(4):
        x = torch.randn(8, device=device)
        torch.testing.assert_close(function(x), x.sin() * 2)


def check_sandbox():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "it can see the network"
    assert not os.access(torch.__file__, os.W_OK), "it can write to the build"
    check_inductor()


globals()[f"check_{sys.argv[1]}"]()
