# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Attention guards on an unbacked batch size in export"
# issue = "https://github.com/pytorch/pytorch/issues/180202"
# issue_state = "open"
# tags = ["export", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression Eq\(u\d+, 1\)'
# ///
"""Export attention after a boolean mask has made the batch size unbacked."""

import os

import torch
import torch.nn.functional as F

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Attend(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = torch.nn.ModuleList(torch.nn.Linear(24, 24, device=device) for _ in range(3))

    def forward(self, tokens, keep):
        tokens = tokens[keep]
        n, length, _ = tokens.shape
        q, k, v = (p(tokens).view(n, length, 3, 8).transpose(1, 2) for p in self.qkv)
        allowed = torch.ones(n, 1, length, length, dtype=torch.bool, device=device)
        return F.scaled_dot_product_attention(q, k, v, attn_mask=allowed)


net = Attend().eval()
args = (
    torch.randn(5, 6, 24, device=device),
    torch.tensor([True, False, True, True, False], device=device),
)
want = net(*args)
torch.testing.assert_close(torch.export.export(net, args).module()(*args), want)
