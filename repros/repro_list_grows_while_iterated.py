# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "A loop misses the items that are appended to its list meanwhile"
# issue = "https://github.com/pytorch/pytorch/issues/175855"
# issue_state = "closed"
# tags = ["dynamo"]
# affected = { cpu = ">=2.8,<2.10" }
#
# [tool.regtrack.signature]
# type = "AssertionError"
# message = 'Tensor-likes are not close'
# ///
"""A loop misses the items that are appended to its list meanwhile."""

import os

import torch

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def work(t):
    queue = [t]

    def drain():
        for entry in queue:
            if len(queue) < 4:
                queue.append(entry * 2)
            yield entry

    return torch.stack(list(drain())).sum(0)


t = torch.ones(3, device=device)
torch.testing.assert_close(torch.compile(work, backend="eager")(t), work(t))
