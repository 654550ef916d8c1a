# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Softmax of a 0-d bfloat16 tensor fails to compile"
# issue = "https://github.com/pytorch/pytorch/issues/163971"
# issue_state = "open"
# tags = ["inductor"]
# affected = { cpu = ">=2.8,<2.10" }
#
# [tool.regtrack.signature]
# type = "IndexError"
# message = 'list index out of range'
# ///
"""Softmax of a 0-d bfloat16 tensor fails to compile."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._inductor.config.emulate_precision_casts = True


def work(t):
    return torch.nn.functional.gelu(t.softmax(0)).softmax(0)


t = torch.rand((), dtype=torch.bfloat16, device=device, requires_grad=True)
torch.testing.assert_close(torch.compile(work, fullgraph=True, dynamic=True)(t), work(t))
