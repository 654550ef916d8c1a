# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "torch.cond cannot capture a row that was selected by an item"
# issue = "https://github.com/pytorch/pytorch/pull/161198"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.8,<2.9" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'is None when lifting it to input of top-level'
# ///
"""torch.cond cannot capture a row that was selected by an item."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_scalar_outputs = True


def work(table, position):
    row = table.select(0, position.item())
    return torch.cond(row.mean() > 0, lambda: row.exp(), lambda: row.neg())


table, position = torch.ones(4, 5, device=device), torch.tensor(0)
torch.testing.assert_close(
    torch.compile(work, backend="eager", fullgraph=True)(table, position), work(table, position)
)
