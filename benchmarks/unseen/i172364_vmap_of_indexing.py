# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Indexing under vmap is taken for a call of item()"
# issue = "https://github.com/pytorch/pytorch/issues/172364"
# ///
import torch


def f(data, rows, columns):
    return torch.vmap(lambda row, column: data[row, column], in_dims=(None, 0))(rows, columns)


torch.testing.assert_close(
    torch.compile(f, fullgraph=True)(
        torch.arange(20).reshape(2, 10), torch.arange(2), torch.arange(10)
    ),
    f(torch.arange(20).reshape(2, 10), torch.arange(2), torch.arange(10)),
)
