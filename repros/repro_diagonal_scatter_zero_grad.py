# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The gradient of a summed diagonal_scatter is all zero"
# issue = "https://github.com/pytorch/pytorch/issues/182012"
# issue_state = "closed"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Tensor-likes are not close'
# ///
"""The gradient of a summed diagonal_scatter is all zero."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t, diagonal):
    return t.diagonal_scatter(diagonal).sum()


t, diagonal = (torch.randn(size, device=device, requires_grad=True) for size in ((5, 5), 5))
got = torch.autograd.grad(torch.compile(work)(t, diagonal), t)
torch.testing.assert_close(got, torch.autograd.grad(work(t, diagonal), t))
