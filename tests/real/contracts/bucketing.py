"""Policy goes by the hint, while the graph stays symbolic."""

import torch
from torch._inductor.fx_passes import bucketing
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

shape_env = ShapeEnv()
mode = FakeTensorMode(shape_env=shape_env)
hinted, unhinted = shape_env.create_unbacked_symint(), shape_env.create_unbacked_symint()
shape_env.var_to_hint_override[hinted.node.expr] = 8
pending = list(shape_env.pending_fresh_unbacked_symbols)


def shards(*rows):
    with mode:
        return [torch.empty(count, 4) for count in rows]


def merge(*tensors):
    types = {"dtype": torch.float32, "out_dtypes": [torch.float32] * len(tensors)}
    return bucketing.all_gather_merge_fn_to_trace_custom_ops(
        list(tensors), group_name="0", group_size=2, rank=0, **types
    )


# The pending list is not cleared here, as in the original report.
graph = bucketing._trace(merge, shards(hinted // 2, hinted // 2))
assert "_pre_bucket_all_gather" in graph.code.partition("sym_numel")[2]
assert pending and shape_env.pending_fresh_unbacked_symbols == pending
for output in graph.graph.output_node().args[0]:
    assert output.meta["val"].shape[0].node.expr == 2 * (hinted // 2).node.expr
(split,) = (node for node in graph.graph.nodes if "split_with_sizes" in str(node.target))
assert all(isinstance(size, torch.fx.Node) for size in split.args[1])
assert not shape_env.guards

groups = bucketing._compute_foreach_groups(shards(hinted // 2, 5, 4), [torch.float32] * 3)
assert groups == [0, 2, -1, 1], groups


def buckets(rows, cap):
    graph, ops = torch.fx.Graph(), torch.ops._c10d_functional
    for number in range(4):
        shard = graph.placeholder(f"shard{number}")
        gather = graph.call_function(ops.all_gather_into_tensor.default, (shard, 2, "0"))
        graph.call_function(ops.wait_tensor.default, (gather,))
        shard.meta["val"], gather.meta["val"] = shards(rows, 2 * rows)
    graph.output(None)
    module = torch.fx.GraphModule({}, graph)
    return [len(b) for b in bucketing.bucket_all_gather_by_mb(module, lambda _: cap / 2**20)]


# By the hint each gather is 8 rows of 4 floats: 128 bytes.
assert (buckets(hinted // 2, 256), buckets(hinted // 2, 512)) == ([2, 2], [4])
for attempt in (lambda: buckets(unhinted, 256), lambda: bucketing._trace(merge, shards(unhinted))):
    try:
        attempt()
    except RuntimeError as error:
        assert "bucketing needs a size hint" in str(error), error
    else:
        raise AssertionError("an unhinted size was accepted")
