# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "topk with a count made from a float item guards in the pattern matcher"
# issue = "https://github.com/pytorch/pytorch/pull/161843"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.8,<2.9" }
# fails_otherwise = { cpu = "==2.9.*" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'TruncToInt\(zuf\d+\)'
# ///
"""topk with a count made from a float item guards in the pattern matcher."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_scalar_outputs = True


def work(t, share):
    best = t.abs().flatten().topk(int(t.numel() * share)).indices
    chosen = torch.zeros(t.numel(), dtype=torch.bool, device=device)
    return chosen.scatter_(0, best, True).view(t.shape)


t, share = torch.randn(16, 8, device=device), torch.tensor(0.25, device=device)
torch.testing.assert_close(torch.compile(work, fullgraph=True)(t, share), work(t, share))
