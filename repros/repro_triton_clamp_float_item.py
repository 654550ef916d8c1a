# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A Triton kernel uses a float from item() that it never receives"
# issue = "https://github.com/pytorch/pytorch/issues/166888"
# issue_state = "open"
# tags = ["inductor", "triton", "unbacked"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.9,<2.10" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# message = 'zuf\d+.? is not defined'
# ///
"""A float from item() is the bound of a clamp, and the Triton kernel never receives it."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True


def limit(values, ceiling):
    return values.clamp(0, ceiling.item())


args = (torch.randn(8, 16, device=device), torch.tensor(0.5, device=device))
torch.testing.assert_close(torch.compile(limit, fullgraph=True)(*args), limit(*args))
