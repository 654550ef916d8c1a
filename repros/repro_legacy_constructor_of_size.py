# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "torch.Tensor(t.size()) takes the size for data"
# issue = "https://github.com/pytorch/pytorch/issues/196467"
# issue_state = "closed"
# tags = ["dynamo"]
# affected = { cpu = ">=2.8,<2.15" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'attribute .shape. do not match'
# ///
"""torch.Tensor(t.size()) takes the size for data."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t):
    return torch.Tensor((t + 1).size()).fill_(2)


t = torch.ones(3, 5, device=device)
torch.testing.assert_close(torch.compile(work, backend="eager", fullgraph=True)(t), work(t))
