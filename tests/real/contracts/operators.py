"""Each kind of operator that Inductor writes in Triton, in each dtype, against eager on the CPU."""

import torch
import torch.nn.functional as F

UNARY = (
    "abs neg sign exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan asin acos"
    " atan sinh cosh tanh asinh acosh atanh erf erfc erfinv lgamma sigmoid relu floor ceil trunc"
    " round frac isnan isinf signbit i0 logical_not"
)
BINARY = "add sub mul div fmod remainder maximum minimum eq ne lt le gt ge logical_and logical_xor"
OF_FLOATS = "pow atan2 hypot copysign"
OF_INTEGERS = "floor_divide bitwise_and bitwise_or bitwise_xor"
DTYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int8)


def pointwise(a, b):
    floats = a.is_floating_point()
    names = f"{BINARY} {OF_FLOATS if floats else OF_INTEGERS}".split()
    found = {name: getattr(torch, name)(a, b) for name in names}
    found |= {name: getattr(torch, name)(a) for name in (UNARY if floats else "abs neg").split()}
    found |= {f"to {dtype}": b.to(dtype) for dtype in (*DTYPES, torch.bool, torch.uint8)}
    found["where"] = torch.where(a > 0, a, b).clamp(-2, 2)
    if not floats:
        found["shifts"] = (a << 2) + (a >> 1) + ~a
    return found


def reductions(a, b):
    found = {name: getattr(a, name)(1) for name in ("sum", "amax", "amin", "argmax", "argmin")}
    found |= {"any": (a > 1).any(0), "all": b.sum(), "cumsum": b.cumsum(1), "sort": a.sort()[0]}
    if a.is_floating_point():
        found |= {"var": b.var(1), "softmax": b.softmax(1), "norm": F.layer_norm(b, b.shape[1:])}
    return found


def indexing(a, b):
    index = b.long() % a.shape[1]
    return {
        "gather": a.gather(1, index),
        "scatter_add": torch.zeros_like(b).scatter_add(1, index, b.round()),
        "cat": torch.cat([a.t(), b.t()]).flip(0) + 1,
        "pad": F.pad(a, (1, 2), value=3) * 2,
        "bucketize": torch.bucketize(b, torch.arange(8.0, device=b.device)),
        "long sum": b.repeat(40, 40).sum(1),
        "long scan": b.repeat(40, 40).flatten().round().cumsum(0),
        "bits": b.view(torch.int32) & 0xFFFF,
    }


def check(function, dtype):
    torch.manual_seed(0)
    a, b = torch.randn(6, 37) * 3, torch.rand(6, 37) * 6 + 1
    if function is pointwise and dtype.is_floating_point:
        a[0, :5] = torch.tensor([0, float("nan"), float("inf"), -float("inf"), 0.5])
    a, b = a.to(dtype), b.to(dtype)
    torch.compiler.reset()
    got, want = torch.compile(function, fullgraph=True)(a.cuda(), b.cuda()), function(a, b)
    loose = {"rtol": 2e-2, "atol": 2e-2} if dtype.itemsize == 2 else {"rtol": 1e-4, "atol": 1e-5}
    for name, values in got.items():
        torch.testing.assert_close(
            values.cpu(), want[name], equal_nan=True, msg=f"{name} in {dtype}: ".__add__, **loose
        )


for each in DTYPES:
    check(pointwise, each)
    check(reductions, each)
check(indexing, torch.float32)
drawn = torch.compile(lambda: (torch.rand(4096, device="cuda"), torch.randn(4096, device="cuda")))()
assert abs(drawn[0].mean() - 0.5) < 0.03 and abs(drawn[1].std() - 1) < 0.05
