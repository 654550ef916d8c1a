# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "flip after repeat_interleave reads out of bounds with dynamic shapes"
# issue = "https://github.com/pytorch/pytorch/issues/187027"
# issue_state = "closed"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.14" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Tensor-likes are not close'
# ///
"""flip after repeat_interleave reads out of bounds with dynamic shapes."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t):
    return (t * 3).flatten().repeat_interleave(2).flip(0)


t = torch.randn(6, 6, device=device)
torch.testing.assert_close(torch.compile(work, dynamic=True)(t), work(t))
