# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "gaussian_nll_loss branches on data under fullgraph"
# issue = "https://github.com/pytorch/pytorch/issues/194503"
# issue_state = "open"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.10" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression Eq\(u\d+, 1\)'
# ///
"""gaussian_nll_loss branches in Python on whether any variance is negative."""

import os

import torch
import torch.nn.functional as F

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

args = (
    torch.randn(4, 3, device=device),
    torch.randn(4, 3, device=device),
    torch.ones(4, 3, device=device),
)
compiled = torch.compile(lambda *a: F.gaussian_nll_loss(*a), backend="eager", fullgraph=True)
torch.testing.assert_close(compiled(*args), F.gaussian_nll_loss(*args))
