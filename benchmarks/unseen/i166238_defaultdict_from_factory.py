# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A defaultdict cannot be made from another's factory"
# issue = "https://github.com/pytorch/pytorch/issues/166238"
# ///
import collections

import torch


def f(x, table):
    return collections.defaultdict(table.default_factory, {"a": x + 1})["a"]


torch.testing.assert_close(
    torch.compile(f, fullgraph=True, backend="eager")(torch.ones(2), collections.defaultdict(list)),
    f(torch.ones(2), collections.defaultdict(list)),
)
