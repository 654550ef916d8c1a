# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "DTensor aten.t evaluates an unprovable sharding"
# issue = "https://github.com/pytorch/pytorch/pull/187026"
# issue_state = "closed"
# tags = ["dtensor", "unbacked", "founding"]
# fixes = ["dtensor_t_strided_shard"]
# affected = { cpu = [] }
# fails_otherwise = { cpu = "<2.13" }
# note = "No release has this bug: it lived only in nightlies between 2.13 and 2.14."
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not guard on data-dependent expression 2\*u\d+ > 8'
# ///
"""Transposing a _StridedShard tests a candidate that moves the unbacked split factor."""

import os

import torch
import torch._dynamo
import torch.distributed as dist
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor
from torch.distributed.tensor._dtensor_spec import DTensorSpec, TensorMeta
from torch.distributed.tensor._op_schema import OpSchema
from torch.distributed.tensor.placement_types import _StridedShard
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.testing._internal.distributed.fake_pg import FakeStore

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
mesh = init_device_mesh(device, (2,))

shape_env = ShapeEnv()
with FakeTensorMode(shape_env=shape_env):
    u = shape_env.create_unbacked_symint()
    torch._dynamo.override_optimization_hint(u, 8)
    spec = DTensorSpec(
        mesh,
        (_StridedShard(0, split_factor=u),),
        tensor_meta=TensorMeta(torch.Size((512 * u, 8)), (8, 1), torch.float32),
    )
    propagator = DTensor._op_dispatcher.sharding_propagator
    sharding = propagator.propagate_op_sharding_non_cached(
        OpSchema(torch.ops.aten.t.default, (spec,), {})
    )

(placement,) = sharding.output_spec.placements
assert isinstance(placement, _StridedShard) and placement.dim == 1, placement
assert placement.split_factor.node.expr == u.node.expr, placement
assert not sharding.needs_redistribute, sharding
dist.destroy_process_group()
