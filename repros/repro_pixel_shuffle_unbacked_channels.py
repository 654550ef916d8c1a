# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "pixel_shuffle guards on a data-dependent number of channels"
# issue = "https://github.com/pytorch/pytorch/pull/183736"
# tags = ["aotautograd", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Eq\(Mod\(u\d+, 4\), 0\)'
# ///
"""pixel_shuffle guards on a data-dependent number of channels."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_dynamic_output_shape_ops = True


def work(t, keep):
    return torch.nn.functional.pixel_shuffle(t[:, keep], 2)


t, keep = torch.randn(2, 9, 3, 3, device=device), torch.arange(9, device=device) > 0
torch.testing.assert_close(
    torch.compile(work, backend="eager", fullgraph=True)(t, keep), work(t, keep)
)
