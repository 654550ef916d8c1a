# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Compiled addmm accepts an input that eager refuses"
# issue = "https://github.com/pytorch/pytorch/issues/195579"
# issue_state = "closed"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.15" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'addmm broadcast its product'
# ///
"""Compiled addmm accepts an input that eager refuses."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(bias, left, right):
    return torch.addmm(bias, left, right)


bias, one = torch.ones(300, 1, device=device), torch.ones(1, 1, device=device)
try:
    got = torch.compile(work)(bias, one, one.clone())
except RuntimeError:
    pass
else:
    raise AssertionError(f"addmm broadcast its product to {tuple(got.shape)}")
