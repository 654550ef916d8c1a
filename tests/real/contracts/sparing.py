"""Until marked code has run, Inductor builds no kernel, and still gives the right values."""

import glob
import os

import torch
from _regtrack_worker.observe import marks, sparing


def kernels():
    return glob.glob(os.path.join(os.environ["TORCHINDUCTOR_CACHE_DIR"], "*", "*.main.so"))


def check(function):
    x = torch.randn(8, requires_grad=True)
    got, want = torch.compile(function)(x), function(x)
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(torch.autograd.grad(got, x), torch.autograd.grad(want, x))


sparing.spare_kernels(torch)
check(lambda x: x.sin().sum())
assert not kernels()
marks.state.reached.add("the patch")
check(lambda x: x.cos().sum())
assert kernels()
