"""A graph that only Inductor's own lowering can run keeps its kernels, though none is needed."""

import torch
from _regtrack_worker.observe import sparing

sparing.spare_kernels(torch)
x = torch.randn(9, 11, requires_grad=True)
target = torch.randint(11, (9,))
loss = torch.nn.functional.cross_entropy
got, want = torch.compile(loss)(x, target), loss(x, target)
torch.testing.assert_close(torch.autograd.grad(got, x), torch.autograd.grad(want, x))
