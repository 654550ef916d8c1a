# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "searchsorted ignores the offset of a sliced sequence"
# issue = "https://github.com/pytorch/pytorch/issues/182343"
# tags = ["inductor", "triton", "wrong-result"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.9,<2.13" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = "Tensor-likes are not (close|equal)"
# ///
"""The kernel searches from the start of the buffer, and not from that of the slice."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def row_of(ends, places):
    return torch.searchsorted(ends[1:], places, right=True)


args = (torch.tensor([0, 3, 7, 12], device=device), torch.arange(12, device=device))
torch.testing.assert_close(torch.compile(row_of)(*args), row_of(*args))
