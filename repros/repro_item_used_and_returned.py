# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A float item that is both used and returned is lost by tensorify"
# issue = "https://github.com/pytorch/pytorch/issues/151470"
# issue_state = "open"
# tags = ["aotautograd", "unbacked"]
# affected = { cpu = ">=2.8,<2.9" }
#
# [tool.regtrack.signature]
# type = "KeyError"
# message = 'zuf\d+'
# ///
"""A float item that is both used and returned is lost by tensorify."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
torch._dynamo.config.capture_scalar_outputs = True


def work(t, gain):
    value = gain.item()
    return t.cos() + value, value


t, gain = torch.ones(4, 2, device=device), torch.tensor(1.5, device=device)
torch.testing.assert_close(torch.compile(work, backend="aot_eager")(t, gain), work(t, gain))
