# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Floor division of a bfloat16 range does not compile"
# issue = "https://github.com/pytorch/pytorch/issues/197002"
# tags = ["inductor", "triton"]
# needs = ["cuda", "triton"]
# reported = { device = "cuda" }
# affected = { cuda-sim = ">=2.14,<2.15" }
# note = "Not run on hardware: its range was measured in simulation."
#
# [tool.regtrack.signature]
# type = "KeyError"
# message = "triton.language.bfloat16"
# ///
"""The kernel hands a bfloat16 value to libdevice, which has no function for one."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or "cuda"


def paired(values):
    places = torch.arange(32, dtype=values.dtype, device=values.device)
    return values + torch.div(places, 2, rounding_mode="floor")


values = torch.ones(32, dtype=torch.bfloat16, device=device)
torch.testing.assert_close(torch.compile(paired)(values), paired(values))
