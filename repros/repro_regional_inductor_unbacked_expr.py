# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Regional Inductor never binds the symbol in an input size 2*u0"
# issue = "https://github.com/pytorch/pytorch/issues/167012"
# issue_state = "closed"
# tags = ["inductor", "aotautograd", "unbacked"]
# affected = { cpu = ">=2.10,<2.14" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'For 2\*u\d+, expected \[u\d+\] to have been codegen-ed'
# ///
"""A region for Inductor gets an input of size 2*u0, and u0 itself is never bound."""

import os

import torch
import torch.fx.traceback
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.decorators import mark_unbacked
from torch.fx.passes.regional_inductor import regional_inductor

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def doubled(rows):
    twice = torch.cat([rows, rows])
    with torch.fx.traceback.annotate({"compile_with_inductor": 0}):
        return twice * 3


rows = torch.randn(6, 4, device=device)
mark_unbacked(rows, 0)
backend = aot_autograd(fw_compiler=regional_inductor, bw_compiler=regional_inductor)
compiled = torch.compile(doubled, backend=backend, fullgraph=True)
torch.testing.assert_close(compiled(rows), doubled(rows))
