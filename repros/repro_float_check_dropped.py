# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A torch._check on an unbacked float is dropped"
# issue = "https://github.com/pytorch/pytorch/issues/151500"
# tags = ["inductor", "unbacked", "wrong-result"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'a false torch\._check was not enforced'
# ///
"""A torch._check on an unbacked float must still fire at run time."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True


@torch.compile(fullgraph=True)
def guarded(level):
    torch._check(level.item() * 2 == 7)
    return level * 3


torch.testing.assert_close(
    guarded(torch.tensor([3.5], device=device)), torch.tensor([10.5], device=device)
)
try:
    guarded(torch.tensor([1.25], device=device))
except RuntimeError:
    pass
else:
    raise AssertionError("a false torch._check was not enforced")
