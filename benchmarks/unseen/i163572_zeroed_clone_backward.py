# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "The partitioner rejects a zeroed clone"
# issue = "https://github.com/pytorch/pytorch/issues/163572"
# ///
import torch


def f(x):
    flat = x.clone().zero_().contiguous().view(99)
    return flat.clone().zero_()


torch.compile(f, fullgraph=True, dynamic=True)(
    torch.rand(11, 3, 3, requires_grad=True)
).sum().backward()
