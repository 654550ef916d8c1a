# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Tensor.add with a 0-d tensor as alpha leaves a pending symbol"
# issue = "https://github.com/pytorch/pytorch/issues/182408"
# issue_state = "closed"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.10,<2.13" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "PendingUnbackedSymbolNotFound"
# message = 'Pending unbacked symbols \{zuf\d+\}'
# ///
"""Tensor.add given a computed 0-d tensor for alpha, under fullgraph."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Blend(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("gain", torch.tensor(3.0, device=device))
        self.register_buffer("bias", torch.ones(5, 3, device=device))

    def forward(self, t):
        weight = self.gain - torch.tensor(0.5, device=device)
        return t.relu().add(self.bias, alpha=weight)


net, t = Blend(), torch.randn(5, 3, device=device)
want = net(t)
torch.testing.assert_close(torch.compile(net, backend="eager", fullgraph=True)(t), want)
