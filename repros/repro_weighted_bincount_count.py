# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "count_nonzero of a weighted bincount is wrong"
# issue = "https://github.com/pytorch/pytorch/issues/186029"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Scalars are not equal'
# ///
"""count_nonzero of a weighted bincount is wrong."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def work(bins, weights):
    return torch.count_nonzero(torch.bincount(bins, weights=weights))


bins, weights = torch.tensor([0, 2, 2, 4], device=device), torch.rand(4, device=device) + 0.1
torch.testing.assert_close(torch.compile(work, fullgraph=True)(bins, weights), work(bins, weights))
