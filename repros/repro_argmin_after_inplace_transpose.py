# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "argmin of a transposed tensor is wrong after an in-place op"
# issue = "https://github.com/pytorch/pytorch/issues/183894"
# issue_state = "closed"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Scalars are not equal'
# ///
"""argmin of a transposed tensor is wrong after an in-place op."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t):
    return t.sin_().t().argmin()


t = torch.arange(12.0, device=device).view(3, 4) / 2
torch.testing.assert_close(torch.compile(work)(t.clone()), work(t.clone()))
