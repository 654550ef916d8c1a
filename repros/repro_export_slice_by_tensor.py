# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Export specialises a tensor used as the end of a slice"
# issue = "https://github.com/pytorch/pytorch/issues/163146"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.9,<2.13" }
# fails_otherwise = { cpu = "<2.9" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not extract specialized integer from data-dependent expression u\d+ '
# ///
"""Export a multi-dimension slice whose end is a 0-d tensor."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Recent(torch.nn.Module):
    def forward(self, history, lengths):
        longest = torch.minimum(lengths, torch.tensor(12, device=device)).max()
        return history[:, :longest, :]


args = (torch.randn(3, 12, 5, device=device), torch.tensor([4, 7, 2], device=device))
want = Recent()(*args)
torch.testing.assert_close(torch.export.export(Recent(), args).module()(*args), want)
