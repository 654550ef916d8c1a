# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A copy of an input is made after that input has changed"
# issue = "https://github.com/pytorch/pytorch/issues/198131"
# ///
import torch


def f(target, source):
    target[0:, :] = source[0:, :]
    source.add_(1)
    return target, source


expected = f(torch.zeros(3, 4), torch.ones(3, 4))
torch.testing.assert_close(torch.compile(f)(torch.zeros(3, 4), torch.ones(3, 4)), expected)
