# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A float32 item() is lost when scalars become tensors"
# issue = "https://github.com/pytorch/pytorch/issues/158083"
# tags = ["aotautograd", "unbacked"]
# affected = { cpu = "==2.8.*" }
#
# [tool.regtrack.signature]
# type = "KeyError"
# message = 'zuf\d+'
# ///
"""Add a float32 item() back onto a tensor, under aot_eager."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True


def shift(t):
    return t + t.sum().item()


t = torch.full((2, 4), 0.5, device=device)
torch.testing.assert_close(torch.compile(shift, backend="aot_eager")(t), shift(t))
