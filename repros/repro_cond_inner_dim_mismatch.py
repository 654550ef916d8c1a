# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "cond branches with different last sizes use an unbound stride"
# issue = "https://github.com/pytorch/pytorch/issues/189528"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.11,<2.14" }
#
# [tool.regtrack.signature]
# type = "NameError"
# message = "name 'u\\d+' is not defined"
# ///
"""cond branches disagree on the last dimension, so the merged stride is unbacked."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def pick(p, q):
    return torch.cond(
        torch.tensor(True, device=device),
        lambda: torch.ones(p.shape[0], p.shape[1], device=device),
        lambda: torch.zeros(p.shape[0], q.shape[1], device=device),
    )


p, q = torch.randn(3, 6, device=device), torch.randn(3, 10, device=device)
got = torch.compile(pick, fullgraph=True, dynamic=True)(p, q)
torch.testing.assert_close(got, torch.ones(3, 6, device=device))
