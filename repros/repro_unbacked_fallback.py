# /// script
# dependencies = ["torch"]
#
# [tool.regtrack]
# version = 1
# title = "Fallback output size is used before it is bound"
# tags = ["inductor", "unbacked", "founding"]
# signature = { type = "NameError", message = "name 'u\\d+' is not defined" }
# fixes = ["unbacked_fallback"]
# affected = { cpu = ">=2.9,<2.13" }
# fails_otherwise = { cpu = "<2.9" }
# ///
"""With fresh symbols ignored, Inductor's wrapper never reads a fallback's output size."""

import os

import torch
import torch._inductor
from torch._guards import TracingContext, tracing
from torch.fx.experimental.proxy_tensor import make_fx

device = os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")


def spread(counts, table):
    return table[torch.repeat_interleave(counts)].sin()


counts = torch.tensor([2, 1, 3, 1], device=device)
table = torch.randn(8, 5, device=device)
torch._dynamo.mark_dynamic(counts, 0, min=1, max=8)

graph = make_fx(spread, tracing_mode="symbolic")(counts, table)
fake_mode = next(iter(graph.graph.nodes)).meta["val"].fake_mode
with tracing(TracingContext(fake_mode)), fake_mode.shape_env.ignore_fresh_unbacked_symbols():
    compiled = torch._inductor.standalone_compile(
        graph, [counts, table], dynamic_shapes="from_tracing_context", options={}
    )

torch.testing.assert_close(compiled(counts, table), spread(counts, table))
