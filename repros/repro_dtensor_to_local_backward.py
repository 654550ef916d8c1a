# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "DTensor to_local() backward guards on a symbolic stride"
# issue = "https://github.com/pytorch/pytorch/issues/187025"
# issue_state = "closed"
# tags = ["dtensor", "unbacked", "founding"]
# fixes = ["dtensor_to_local_backward"]
# affected = { cpu = ["==2.10.*", ">=2.12,<2.14"] }
# fails_otherwise = { cpu = ["<2.10", "==2.11.*"] }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression Max\(1, u\d+\) <= 1'
# ///
"""The gradient's stride (Max(1, u3), 1) means the saved (u1, 1), but comparing them guards."""

import os

import torch
import torch.distributed as dist
from torch._dynamo.decorators import mark_unbacked
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard
from torch.testing._internal.distributed.fake_pg import FakeStore

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
mesh = init_device_mesh(device, (2,))

local = torch.randn(4, 6, device=device, requires_grad=True)
sharded = DTensor.from_local(local, mesh, [Shard(0)], run_check=False)
for dim, size in enumerate(sharded.shape):
    mark_unbacked(sharded, dim, hint_override=size)


@torch.compile(backend="aot_eager", fullgraph=True)
def loss(tensor):
    return (tensor.to_local() * 3).sum()


loss(sharded).backward()
torch.testing.assert_close(local.grad, torch.full_like(local, 3.0))
dist.destroy_process_group()
