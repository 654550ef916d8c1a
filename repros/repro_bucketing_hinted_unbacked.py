# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Collective bucketing forces a hinted unbacked size"
# tags = ["inductor", "distributed", "unbacked", "founding"]
# fixes = ["bucketing_hinted_unbacked"]
# affected = { cpu = ">=2.11,<2.13" }
# fails_otherwise = { cpu = "<2.10" }
#
# [tool.regtrack.signature]
# type = "GuardOnDataDependentSymNode"
# message = 'Could not extract specialized integer from data-dependent expression \(?u\d+//2'
# ///
"""Merging all-gathers needs only a hint for the size, yet it asks for the exact value."""

import os

import torch
import torch._dynamo
from torch._inductor.fx_passes.bucketing import _trace, all_gather_merge_fn_to_trace_custom_ops
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")

shape_env = ShapeEnv()
with FakeTensorMode(shape_env=shape_env):
    u = shape_env.create_unbacked_symint()
    if hasattr(torch._dynamo, "override_optimization_hint"):
        torch._dynamo.override_optimization_hint(u, 8)
    else:
        shape_env.var_to_hint_override[u.node.expr] = 8
    shards = [torch.empty(u // 2, 4, device=device) for _ in range(2)]

# Up to 2.12, a pending symbol raises another error first and hides this bug.
shape_env.pending_fresh_unbacked_symbols.clear()


def merge(*tensors):
    # By keyword: group_name and group_size swapped places in 2.13.
    return all_gather_merge_fn_to_trace_custom_ops(
        list(tensors),
        group_name="0",
        group_size=2,
        dtype=torch.float32,
        out_dtypes=[torch.float32] * len(tensors),
        rank=0,
    )


code = _trace(merge, shards).code
assert "_pre_bucket_all_gather" in code.partition("sym_numel")[2], code
