# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The gradient of slice_scatter is wrong under a sum"
# issue = "https://github.com/pytorch/pytorch/issues/180164"
# ///
import torch


def f(x, y):
    return torch.slice_scatter(x, y, dim=1, start=0, end=6).sum()


def gradients(run):
    x = torch.ones(4, 13, 33, requires_grad=True)
    y = torch.ones(4, 6, 33, requires_grad=True)
    return torch.autograd.grad(run(x, y), (x, y))


torch.testing.assert_close(gradients(torch.compile(f)), gradients(f))
