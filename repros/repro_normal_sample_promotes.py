# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Normal.sample() is promoted to the dtype of its scale"
# issue = "https://github.com/pytorch/pytorch/issues/194547"
# issue_state = "open"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.15" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'the sample is torch.float32'
# ///
"""Normal.sample() is promoted to the dtype of its scale."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(centre, spread):
    return torch.distributions.Normal(centre, spread).sample()


centre, spread = torch.zeros(5, device=device).half(), torch.ones(5, device=device)
got, want = torch.compile(work)(centre, spread).dtype, work(centre, spread).dtype
assert got == want, f"the sample is {got}, not {want}"
