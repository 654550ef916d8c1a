# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A sum reads a pooled buffer with a padded stride"
# issue = "https://github.com/pytorch/pytorch/issues/179931"
# tags = ["inductor", "triton", "wrong-result"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.11,<2.13" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = "Tensor-likes are not (close|equal)"
# ///
"""The pool writes its rows without padding, and the sum reads them as if they had some."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def pooled_sum(images):
    return torch.nn.functional.adaptive_avg_pool2d(images, 7).flatten(1).sum(-1)


images = torch.randn(4, 257, 8, 8, device=device)
got = torch.compile(pooled_sum)(images)
torch.testing.assert_close(got, pooled_sum(images), rtol=1e-3, atol=1e-3)
