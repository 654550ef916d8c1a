# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A changed class attribute does not cause a recompile"
# issue = "https://github.com/pytorch/pytorch/issues/176851"
# tags = ["dynamo", "wrong-result"]
# affected = { cpu = ">=2.8,<2.12" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Greatest absolute difference: 15\.0 '
# ///
"""Silent wrong result: a class attribute changes between calls and no recompile happens."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


class Settings:
    offset = 2.0


def main():
    def apply(t):
        return t * Settings.offset

    fast = torch.compile(apply, backend="eager")
    t = torch.tensor([1.0, 3.0], device=device)
    fast(t)
    Settings.offset = 7.0
    torch.testing.assert_close(fast(t), apply(t))


main()
