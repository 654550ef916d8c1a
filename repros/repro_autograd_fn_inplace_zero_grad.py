# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "An autograd.Function with an in-place update gets a zero gradient"
# issue = "https://github.com/pytorch/pytorch/issues/180642"
# tags = ["dynamo", "wrong-result"]
# affected = { cpu = "==2.11.*" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Greatest absolute difference: 3\.0 '
# ///
"""Silent wrong gradient: an autograd.Function whose forward updates its result in place and has a
Python side effect (conditions as described in PR 180921).
"""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

calls = []


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, t):
        result = t * 2
        result += t
        calls.append(1)
        return result

    @staticmethod
    def backward(ctx, upstream):
        return upstream * 3


t = torch.randn(6, requires_grad=True, device=device)
torch.compile(lambda v: Triple.apply(v), backend="eager")(t).sum().backward()
torch.testing.assert_close(t.grad, torch.full((6,), 3.0, device=device))
