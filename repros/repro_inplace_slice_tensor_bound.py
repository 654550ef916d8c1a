# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Inductor cannot lower a write to a slice with tensor bounds"
# issue = "https://github.com/pytorch/pytorch/issues/183259"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.12,<2.14" }
# fails_otherwise = { cpu = "<2.12" }
#
# [tool.regtrack.signature]
# type = "NotImplementedError"
# message = '\bView$'
# ///
"""In-place update of a multi-dimension slice whose end is a tensor, on Inductor (rebuilt from the
title and the reported error).
"""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def paint(extent):
    canvas = torch.zeros(2, 7, 9, device=device)
    canvas[0, : extent[0], : extent[1]] = 1.0
    return canvas


extent = torch.tensor([3, 5], device=device)
want = paint(extent)
torch.testing.assert_close(torch.compile(paint, fullgraph=True)(extent), want)
