# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The graph cache does not tell pinned memory from other"
# issue = "https://github.com/pytorch/pytorch/issues/197519"
# tags = ["inductor", "wrong-result"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.9" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = "wrong kind of memory"
# ///
"""Two graphs that differ only in pinning a constant have one key in the cache."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def constant(pinned):
    torch.compiler.reset()
    return torch.compile(lambda: torch.tensor([1, 2, 3], pin_memory=pinned))()


torch.ones(1, device=device)
for pinned in (True, False):
    assert constant(pinned).is_pinned() == pinned, "wrong kind of memory"
