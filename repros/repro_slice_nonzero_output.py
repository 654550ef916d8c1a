# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Inductor guards when the result of nonzero() is sliced"
# issue = "https://github.com/pytorch/pytorch/issues/161393"
# issue_state = "open"
# tags = ["inductor", "unbacked"]
# affected = { cpu = "==2.8.*" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression Eq\(u\d+ - 1, 1\)'
# ///
"""Drop the last row of a nonzero() result."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def all_but_last(t):
    return torch.nonzero(t)[:-1]


t = torch.arange(10.0, device=device).reshape(2, 5)
want = all_but_last(t)
torch.testing.assert_close(torch.compile(all_but_last, fullgraph=True)(t), want)
