# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "_reshape_copy guards on an unbacked size being zero"
# issue = "https://github.com/pytorch/pytorch/issues/162110"
# issue_state = "closed"
# tags = ["export", "unbacked"]
# affected = { cpu = "==2.9.*" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression Eq\(6\*u\d+, 0\)'
# ///
"""_reshape_copy of a tensor whose first size is unbacked."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Flatten(torch.nn.Module):
    def forward(self, table, wanted):
        rows = table[wanted]
        return torch.ops.aten._reshape_copy(rows, [rows.shape[0], 6])


args = (torch.randn(4, 2, 3, device=device), torch.tensor([True, False, True, True], device=device))
program = torch.export.export(Flatten(), args)
torch.testing.assert_close(program.module()(*args), Flatten()(*args))
