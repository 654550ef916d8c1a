# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "unflatten turns the scalar of a runtime assertion into a tensor"
# issue = "https://github.com/pytorch/pytorch/issues/164651"
# issue_state = "closed"
# tags = ["export", "unbacked"]
# affected = { cpu = "==2.10.*" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "RuntimeError"
# message = '_assert_scalar\(\) Expected a value of type .number.'
# ///
"""Two submodules slice by the same item(); export, unflatten, then call."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Head(torch.nn.Module):
    def forward(self, count, data):
        return data[: count.item()]


class Pair(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = Head(), Head()

    def forward(self, count, data):
        return self.first(count, data) + self.second(count, data)


args = (torch.tensor(4, device=device), torch.randn(9, device=device))
shapes = (None, {0: torch.export.Dim("length")})
program = torch.export.export(Pair(), args, dynamic_shapes=shapes, strict=False)
torch.testing.assert_close(torch.export.unflatten(program)(*args), Pair()(*args))
