# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A gather is fused with the index_add that it depends on"
# issue = "https://github.com/pytorch/pytorch/issues/171493"
# tags = ["inductor", "triton", "wrong-result"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.9,<2.11" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = "Tensor-likes are not (close|equal)"
# ///
"""With one group, the kernel reads the totals before its atomic adds have made them."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def shares(values, group):
    values = values**2 + 0.01
    totals = values.new_zeros(group.max() + 1, 1).index_add_(0, group, values)
    return values / (totals[group] + 1e-6)


args = (torch.ones(1024, 1, device=device), torch.zeros(1024, dtype=torch.long, device=device))
torch.testing.assert_close(torch.compile(shares)(*args), shares(*args))
