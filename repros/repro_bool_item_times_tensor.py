# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Multiplying a bool item with a tensor guards on its value"
# issue = "https://github.com/pytorch/pytorch/issues/164725"
# issue_state = "open"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.8,<2.10" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'expression Eq\(u\d+, 1\)'
# ///
"""Multiplying a bool item with a tensor guards on its value."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_scalar_outputs = True
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def work(flags, t):
    return flags.masked_select(flags).squeeze().item() * t


flags, t = torch.tensor([True], device=device), torch.tensor(2.0, device=device)
torch.testing.assert_close(
    torch.compile(work, backend="eager", fullgraph=True)(flags, t), work(flags, t)
)
