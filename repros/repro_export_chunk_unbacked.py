# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "chunk guards on an unbacked size being zero"
# issue = "https://github.com/pytorch/pytorch/pull/194982"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.8" }
# note = """\
# The link is a closed attempt at a fix, which says that the number of chunks may depend on \
# data."""
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression Eq\(\(\(u\d+ \+ 1\)//2\), 0\)'
# ///
"""chunk along a dimension whose size is data."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Halves(torch.nn.Module):
    def forward(self, table, wanted):
        return table[wanted].chunk(2)


args = (
    torch.randn(6, 3, device=device),
    torch.tensor([True, True, False, True, False, True], device=device),
)
program = torch.export.export(Halves(), args)
torch.testing.assert_close(program.module()(*args), Halves()(*args))
