# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Slicing two dimensions by tensor bounds leaves a pending symbol"
# issue = "https://github.com/pytorch/pytorch/issues/185185"
# issue_state = "open"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.10" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "PendingUnbackedSymbolNotFound"
# message = 'Pending unbacked symbols \{u\d+[\w, ]*\} not in returned outputs'
# ///
"""Crop two dimensions by bounds that are elements of a tensor."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def crop(images, box):
    top, bottom, left, right = box[0], box[1], box[2], box[3]
    return images[:, :, top:bottom, left:right] + 1


args = (torch.randn(2, 3, 9, 9, device=device), torch.tensor([1, 6, 2, 8], device=device))
compiled = torch.compile(crop, backend="aot_eager", fullgraph=True)
torch.testing.assert_close(compiled(*args), crop(*args))
