"""No on-disk cache serves an unpatched artifact to a patched compile, or the reverse."""

import torch
from torch._dynamo.utils import counters

import fixes


def served_from_cache():
    torch._dynamo.reset()
    counters.clear()
    torch.compile(lambda x: x @ x)(torch.ones(2, 2))
    return bool(
        counters["inductor"]["fxgraph_cache_hit"] + counters["aot_autograd"]["autograd_cache_hit"]
    )


assert [served_from_cache(), served_from_cache()] == [False, True]
with fixes.applied("unbacked_fallback"):
    assert [served_from_cache(), served_from_cache()] == [False, True]
with fixes.applied():
    assert not served_from_cache()
assert served_from_cache()
