# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "An in-place transpose is fused with its own read"
# issue = "https://github.com/pytorch/pytorch/issues/198280"
# tags = ["inductor", "triton", "wrong-result"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.10" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = "Tensor-likes are not (close|equal)"
# ///
"""After its loops are reordered, one kernel reads the matrices while it overwrites them."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def transpose(matrices):
    return matrices.copy_(matrices.mT * 1.0)


compiled = torch.compile(transpose)
for count in (652, 80000):
    matrices = torch.rand(count, 5, 5, device=device)
    torch.testing.assert_close(compiled(matrices.clone()), matrices.mT)
