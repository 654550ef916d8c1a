# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The gradient of a zeroed, reshaped clone uses a size before it is defined"
# issue = "https://github.com/pytorch/pytorch/issues/164088"
# issue_state = "open"
# tags = ["aotautograd"]
# affected = { cpu = ">=2.8,<2.11" }
#
# [tool.regtrack.signature]
# type = "RuntimeError"
# message = 'Argument .sym_size_int\w*. of Node .full_default\w*. was used before'
# ///
"""The gradient of a zeroed, reshaped clone uses a size before it is defined."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_scalar_outputs = True
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def work(t):
    flat = t.clone().zero_().view(60)
    return flat.clone().zero_()


t = torch.rand(5, 3, 4, device=device, requires_grad=True)
torch.compile(work, fullgraph=True, dynamic=True)(t).sum().backward()
torch.testing.assert_close(t.grad, torch.zeros_like(t))
