# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The backward pass ignores an inner autocast(enabled=False)"
# issue = "https://github.com/pytorch/pytorch/issues/179804"
# issue_state = "open"
# tags = ["aotautograd"]
# affected = { cpu = ">=2.8" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Tensor-likes are not close'
# ///
"""The backward pass ignores an inner autocast(enabled=False)."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t, weight):
    with torch.autocast(device, enabled=False):
        return t.float() @ weight


def gradient(function):
    weight = start.clone().requires_grad_()
    with torch.autocast(device, dtype=torch.bfloat16):
        result = function(t, weight)
    result.sum().backward()
    return weight.grad


t, start = torch.randn(8, 32, device=device).bfloat16(), torch.randn(32, 32, device=device)
torch.testing.assert_close(gradient(torch.compile(work, backend="aot_eager")), gradient(work))
