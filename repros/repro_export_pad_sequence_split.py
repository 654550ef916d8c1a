# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "pad_sequence compares unbacked lengths"
# issue = "https://github.com/pytorch/pytorch/issues/127153"
# issue_state = "open"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.10,<2.14" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression u\d+ > u\d+'
# ///
"""Pad the pieces of a tensor_split whose cut points are data, then decompose."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Batch(torch.nn.Module):
    def forward(self, tokens, cuts):
        return torch.nn.utils.rnn.pad_sequence(torch.tensor_split(tokens, cuts.cpu()))


args = (torch.randn(10, device=device), torch.tensor([2, 7], device=device))
program = torch.export.export(Batch(), args).run_decompositions()
torch.testing.assert_close(program.module()(*args), Batch()(*args))
