# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "linalg.qr guards on a data-dependent number of rows"
# issue = "https://github.com/pytorch/pytorch/pull/183736"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'expression u\d+ > 3'
# ///
"""linalg.qr guards on a data-dependent number of rows."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def work(t, keep):
    return torch.linalg.qr(t[keep]).R


t, keep = torch.randn(6, 3, device=device), torch.arange(6, device=device) > 0
torch.testing.assert_close(
    torch.compile(work, backend="eager", fullgraph=True)(t, keep), work(t, keep)
)
