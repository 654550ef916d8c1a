"""No on-disk cache serves an unpatched artifact to a patched compile, or the reverse."""

import torch
from torch._dynamo.utils import counters
from torch._inductor import codecache
from torch._inductor.runtime import triton_compat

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

# The hashes that name the caches may be remembered from an earlier trial.
for key in (codecache.torch_key, triton_compat.triton_key):
    assert key() == key() == key.__wrapped__()
