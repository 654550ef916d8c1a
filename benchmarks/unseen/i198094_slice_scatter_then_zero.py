# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The result of slice_scatter changes when its input is zeroed"
# issue = "https://github.com/pytorch/pytorch/issues/198094"
# ///
import torch


def f(x, source):
    y = torch.slice_scatter(x, source, dim=0, start=0, end=2)
    x.zero_()
    return y


torch.testing.assert_close(
    torch.compile(f)(torch.arange(8.0), torch.ones(2)), f(torch.arange(8.0), torch.ones(2))
)
