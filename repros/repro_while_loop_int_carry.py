# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Inductor cannot lower an int carried through while_loop"
# issue = "https://github.com/pytorch/pytorch/issues/166525"
# tags = ["inductor", "unbacked"]
# affected = { cpu = ">=2.8,<2.13" }
# fails_otherwise = { cpu = ">=2.13" }
# note = "It has never passed: from 2.13 it fails with another error."
#
# [tool.regtrack.signature]
# type = "AttributeError"
# message = '.int. object has no attribute .meta.'
# ///
"""A Python int carried through while_loop (it becomes an unbacked int), on Inductor."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def accumulate(da, db):
    return torch.while_loop(
        lambda n, sa, sb: n < 4,
        lambda n, sa, sb: (n + 1, sa + da, sb + db),
        (0, torch.zeros_like(da), torch.zeros_like(db)),
    )


da, db = torch.randn(3, 5, device=device), torch.randn(3, 5, device=device)
n, sa, sb = torch.compile(accumulate)(da, db)
assert int(n) == 4, n
torch.testing.assert_close((sa, sb), (4 * da, 4 * db))
