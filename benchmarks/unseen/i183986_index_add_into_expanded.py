# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "index_add into an expanded tensor gives a wrong result"
# issue = "https://github.com/pytorch/pytorch/issues/183986"
# ///
import torch


def f(rows, source):
    return torch.zeros(1, 8).expand(4, -1).index_add(0, rows, source)


torch.testing.assert_close(
    torch.compile(f)(torch.tensor([0, 2]), torch.ones(2, 8)),
    f(torch.tensor([0, 2]), torch.ones(2, 8)),
)
