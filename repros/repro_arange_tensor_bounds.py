# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "arange between two 0-d tensors leaves pending symbols"
# issue = "https://github.com/pytorch/pytorch/issues/158058"
# issue_state = "open"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.8" }
#
# [tool.regtrack.signature]
# type = "PendingUnbackedSymbolNotFound"
# message = 'not in returned outputs FakeTensor\(.*size=\(-?u\d+ [-+] u\d+,\)'
# ///
"""arange whose two ends are 0-d tensors, with scalar capture switched on."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True


def span(bounds):
    lo, hi = bounds
    return torch.arange(lo, hi, device=device)


bounds = torch.tensor([3, 9], device=device)
want = span(bounds)
torch.testing.assert_close(torch.compile(span, backend="eager")(bounds), want)
