# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A failed assert before a graph break is ignored"
# issue = "https://github.com/pytorch/pytorch/issues/106006"
# issue_state = "open"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.9" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'the assert was ignored'
# ///
"""A failed assert before a graph break is ignored."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t):
    assert (t == 0).all()
    print("went on")
    return t + 1


try:
    torch.compile(work)(torch.ones(4, device=device))
except (AssertionError, RuntimeError):
    pass
else:
    raise AssertionError("the assert was ignored")
