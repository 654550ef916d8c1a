# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A weighted bincount is traced as integers"
# issue = "https://github.com/pytorch/pytorch/issues/186029"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'dtype. do not match: torch.int64 != torch.float32'
# ///
"""A weighted bincount is traced as integers.

The report counts nonzeros. That reads past the buffer and is sometimes right by luck, so this sums.
"""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def work(bins, weights):
    return torch.bincount(bins, weights=weights).sum()


bins, weights = torch.tensor([0, 2, 2, 4], device=device), torch.rand(4, device=device) + 0.1
torch.testing.assert_close(torch.compile(work, fullgraph=True)(bins, weights), work(bins, weights))
