# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Returning a float item does not compile"
# issue = "https://github.com/pytorch/pytorch/issues/131561"
# issue_state = "open"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.8,<2.10" }
#
# [tool.regtrack.signature]
# type = "CppCompileError"
# message = 'zuf\d+. was not declared'
# ///
"""Returning a float item does not compile."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_scalar_outputs = True


def work(t):
    return t.mean().item()


t = torch.ones(6, device=device)
torch.testing.assert_close(torch.compile(work)(t), work(t))
