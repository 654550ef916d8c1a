"""The wrapper reads each fresh size once, before its first use, and results equal eager."""

import os
import re

import torch
from torch._guards import TracingContext, tracing
from torch._inductor.utils import run_and_get_code
from torch.fx.experimental.proxy_tensor import make_fx

assert os.environ["REGTRACK_APPLY_FIXES"]


def build(function, *inputs):
    graph = make_fx(function, tracing_mode="symbolic")(*inputs)
    mode = next(iter(graph.graph.nodes)).meta["val"].fake_mode

    def compile_it():
        with tracing(TracingContext(mode)), mode.shape_env.ignore_fresh_unbacked_symbols():
            return torch._inductor.standalone_compile(
                graph, list(inputs), dynamic_shapes="from_tracing_context", options={}
            )

    compiled, (source,) = run_and_get_code(compile_it)
    wrapper = source.partition("def call(")[2].partition("def benchmark_compiled_module")[0]
    lines = [line.strip() for line in wrapper.split("\n") if not line.strip().startswith("#")]
    reads = [found[1] for line in lines if (found := re.match(r"(u\d+) = buf.*\.size\(0\)", line))]
    assert len(reads) == len(set(reads)), wrapper
    for symbol in reads:
        first = next(line for line in lines if re.search(rf"\b{symbol}\b", line))
        assert first.startswith(f"{symbol} = "), wrapper
    return compiled, reads


def spread(counts, table):
    return table[torch.repeat_interleave(counts)].sin()


def several_outputs(counts, table):
    values, _, times = torch.unique(counts, return_inverse=True, return_counts=True)
    return table[values].sum(1) * times


def already_bound(counts, table):
    # sort is a fallback too, but its outputs only repeat the size that came in.
    return table[torch.repeat_interleave(counts).sort(descending=True).values].cos()


table = torch.randn(8, 5)
for function in (spread, several_outputs, already_bound):
    compiled, reads = build(function, torch.tensor([2, 1, 3, 1]), table)
    assert len(reads) == 1, (function, reads)
    for counts in map(torch.tensor, ([2, 1, 3, 1], [0, 4, 0], [0, 0], [1, 1, 1, 1, 5, 2])):
        torch.testing.assert_close(compiled(counts, table), function(counts, table))
