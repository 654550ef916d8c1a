# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Export specialises an unbacked operand of cond"
# issue = "https://github.com/pytorch/pytorch/issues/154559"
# issue_state = "open"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not extract specialized integer from data-dependent expression u\d+ '
# ///
"""Non-strict export of cond over a tensor whose row count came from item(). Both branches take the
operand here; the report's false branch takes none.
"""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class MaybeProject(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.proj = torch.nn.Linear(6, 6, device=device)

    def forward(self, count):
        rows = count.item()
        block = torch.ones(rows, 6, device=device)
        return torch.cond(rows > 0, self.proj, lambda _: torch.zeros_like(block), [block])


net, count = MaybeProject(), torch.tensor([3], device=device)
program = torch.export.export(net, (count,), strict=False)
torch.testing.assert_close(program.module()(count), net.proj(torch.ones(3, 6, device=device)))
