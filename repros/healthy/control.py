# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# title = "The plainest use of the compiler, beside which `explain` sets a repro"
# ///
"""Run it as `python FILE STEP...`. A step is a backend, `export` or `backward`."""

import os
import sys

import torch

if os.environ.get("REGTRACK_DEVICE") == "cuda":
    torch.set_default_device("cuda")


class Plain(torch.nn.Module):
    def forward(self, x):
        return (x * x).sum(1)


steps = sys.argv[1:]
x = torch.ones(4, 8, requires_grad="backward" in steps)
for step in steps:
    if step == "export":
        torch.export.export(Plain(), (x,))
    elif step != "backward":
        y = torch.compile(lambda x: Plain.forward(None, x), backend=step, dynamic=True)(x)
        if x.requires_grad:
            y.sum().backward()
