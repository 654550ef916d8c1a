# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A split scan with a broadcast input does not compile"
# issue = "https://github.com/pytorch/pytorch/issues/180221"
# tags = ["inductor", "triton"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.10,<2.13" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "TypeError"
# message = "list indices must be integers or slices, not NoneType"
# ///
"""Adding a row to every step before a long running total breaks the scan's indexing."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def running_total(steps, offset):
    return (steps + offset).cumsum(1)


args = (torch.randn(1, 160, 32, device=device), torch.randn(32, device=device))
got = torch.compile(running_total)(*args)
torch.testing.assert_close(got, running_total(*args), rtol=1e-3, atol=1e-3)
