# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The index of a maximum of booleans is wrong"
# issue = "https://github.com/pytorch/pytorch/issues/174069"
# tags = ["inductor", "triton", "wrong-result"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.9,<2.12" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = "Tensor-likes are not (close|equal)"
# ///
"""The kernel compares booleans so that it reports the place of a false one."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def first_set(flags):
    return flags.max(1)[1]


flags = torch.zeros(2, 8, 16, dtype=torch.bool, device=device)
flags[:, 5:] = True
torch.testing.assert_close(torch.compile(first_set)(flags), first_set(flags))
