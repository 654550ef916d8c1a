# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Export specialises a 0-d tensor used as an index"
# issue = "https://github.com/pytorch/pytorch/issues/182345"
# issue_state = "closed"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not extract specialized integer from data-dependent expression u\d+ '
# ///
"""Export indexing by a 0-d integer tensor."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Lookup(torch.nn.Module):
    def forward(self, values, position):
        return values[position]


args = (torch.randn(6, device=device), torch.tensor(4, device=device))
program = torch.export.export(Lookup(), args)
torch.testing.assert_close(program.module()(*args), Lookup()(*args))
