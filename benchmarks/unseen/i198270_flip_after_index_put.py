# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Adding a tensor's own flip after index_put_ reads overwritten values"
# issue = "https://github.com/pytorch/pytorch/issues/198270"
# ///
import torch


def f(x, rows, values):
    x.index_put_((rows,), values)
    x.add_(x.flip(0))
    return x


torch.testing.assert_close(
    torch.compile(f)(torch.arange(8.0), torch.tensor([1]), torch.tensor([9.0])),
    f(torch.arange(8.0), torch.tensor([1]), torch.tensor([9.0])),
)
