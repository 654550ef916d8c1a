# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "select guards on the sign of an index from item()"
# issue = "https://github.com/pytorch/pytorch/issues/143249"
# issue_state = "closed"
# tags = ["aotautograd", "unbacked"]
# affected = { cpu = "==2.8.*" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression -u\d+ > 5'
# ///
"""torch.select with an index from item(), whose sign is unknown."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True


def row(table, position):
    return torch.select(table, 0, position.item()) * 2


args = (torch.randn(5, 3, device=device), torch.tensor(2, device=device))
compiled = torch.compile(row, backend="aot_eager", fullgraph=True)
torch.testing.assert_close(compiled(*args), row(*args))
