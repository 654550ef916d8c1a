# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# title = "The plainest use of the compiler, beside which `explain` sets a repro"
# ///
"""Run it as `python FILE STEP...`. A step is a backend, `export`, `aoti` or `backward`."""

import os
import sys

import torch

if os.environ.get("REGTRACK_DEVICE") == "cuda":
    torch.set_default_tensor_type(torch.cuda.FloatTensor)  # set_default_device changes tracing


def arithmetic(x):
    square = torch.mul(x, x)
    return square.sum(1), square + 1


def everyday(x):
    rows = [x[0], torch.ones(x.shape[1], dtype=x.dtype, device=x.device)]
    return arithmetic(torch.stack(rows))


class Plain(torch.nn.Module):
    def forward(self, x):
        return arithmetic(x)


steps = sys.argv[1:]
x = torch.ones(4, 8, requires_grad="backward" in steps)
for step in steps:
    if step == "export":
        torch.export.export(Plain(), (x,))
    elif step == "aoti":
        package = torch._inductor.aoti_compile_and_package(torch.export.export(Plain(), (x,)))
        torch._inductor.aoti_load_package(package)(x)
    elif step != "backward":
        torch.testing.assert_close(torch.compile(everyday, backend="eager")(x), everyday(x))
        y, _ = torch.compile(arithmetic, backend=step, dynamic=True, fullgraph=True)(x)
        if x.requires_grad:
            y.sum().backward()
