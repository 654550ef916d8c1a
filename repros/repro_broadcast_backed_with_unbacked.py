# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A backed size does not broadcast against an unbacked 1"
# issue = "https://github.com/pytorch/pytorch/issues/164875"
# issue_state = "closed"
# tags = ["dynamo", "unbacked"]
# affected = { cpu = ">=2.8" }
# note = "Upstream closed the issue; this may be intended behaviour."
#
# [tool.regtrack.signature]
# type = "RuntimeError"
# message = 'size of tensor a \(s\d+.*\) must match the size of tensor b \(u\d+\)'
# ///
"""Broadcast a backed dimension against a nonzero() count that is 1 at run time."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def combine(empty_rows, weight):
    flag = torch.zeros((), dtype=torch.bool, device=device)
    flag.reshape(-1)[:7] = True
    return (empty_rows + flag.nonzero()) * weight


args = (
    torch.zeros(7, 0, dtype=torch.int64, device=device),
    torch.tensor(2.0, requires_grad=True, device=device),
)
want = combine(*args)
got = torch.compile(combine, backend="eager", fullgraph=True, dynamic=True)(*args)
torch.testing.assert_close(got, want)
