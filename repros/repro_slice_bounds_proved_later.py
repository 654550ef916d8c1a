# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Inductor never defines a slice size whose bounds are proved later"
# issue = "https://github.com/pytorch/pytorch/issues/166460"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.10,<2.12" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'failed OrderedSet\(\[\]\) >= OrderedSet\(\[u\d+\]\)'
# ///
"""A slice end from tolist() whose bounds only become provable from later ops (steps as described
in PR 178897).
"""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

torch._dynamo.config.capture_scalar_outputs = True


def regroup(rows, counts):
    sizes = counts.tolist()
    used = sum(sizes)
    groups = rows[:used].split(sizes)
    filler = rows.new_zeros(rows.shape[0] - used, rows.shape[1])
    return torch.cat([*groups, filler])


args = (torch.randn(11, 3, device=device), torch.tensor([2, 5], device=device))
want = regroup(*args)
torch.testing.assert_close(torch.compile(regroup, fullgraph=True)(*args), want)
