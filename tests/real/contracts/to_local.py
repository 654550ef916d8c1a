# /// script
# [tool.regtrack]
# ranks = 2
# ///
"""On two gloo ranks: right gradients, and the recomputation wherever it is still needed."""

import torch
import torch.distributed as dist
from torch._dynamo.decorators import mark_unbacked
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, _api, distribute_tensor

dist.init_process_group("gloo")
mesh, rank = init_device_mesh("cpu", (2,)), dist.get_rank()

local = torch.randn(4, 6, requires_grad=True)
sharded = DTensor.from_local(local, mesh, [Shard(0)], run_check=False)
for dim, size in enumerate(sharded.shape):
    mark_unbacked(sharded, dim, hint_override=size)
loss = torch.compile(lambda t: t.to_local().square().sum(), backend="aot_eager", fullgraph=True)
loss(sharded).backward()
torch.testing.assert_close(local.grad, 2 * local.detach())

calls, recompute = [], _api.compute_global_tensor_info
_api.compute_global_tensor_info = lambda *args: calls.append(args) or recompute(*args)


def backward(tensor, **options):
    """The whole gradient, and whether strides were recomputed for it."""
    output = tensor.requires_grad_().to_local(**options)
    calls.clear()
    (gradient,) = torch.autograd.grad(output, tensor, torch.full_like(output, rank + 1.0))
    return bool(calls), gradient.full_tensor()


recomputed, gradient = backward(distribute_tensor(torch.ones(4, 6), mesh, [Shard(0)]))
assert not recomputed and gradient[:, 0].tolist() == [1, 1, 2, 2]

replicated = distribute_tensor(torch.ones(4, 6), mesh, [Replicate()])
recomputed, gradient = backward(replicated, grad_placements=[Partial()])
assert recomputed and gradient.eq(3).all()

whole = torch.ones(2, 5, 3, 3).contiguous(memory_format=torch.channels_last)
piece = whole.chunk(2, 1)[rank].contiguous(memory_format=torch.channels_last)
uneven = DTensor.from_local(piece, mesh, [Shard(1)], shape=whole.shape, stride=whole.stride())
recomputed, gradient = backward(uneven)
assert recomputed and gradient[0, :, 0, 0].tolist() == [1, 1, 1, 2, 2]
dist.destroy_process_group()
