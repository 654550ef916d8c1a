"""Keep torch's on-disk compile caches apart for each set of fixes."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from typing import Any, Callable

from ._patch import Incompatible, NotNeeded, Patch, target


def cache_patches(tag: Callable[[], str]) -> list[Patch]:
    """Add the tag to the cache keys. `cache_key_tag` would not do: programs overwrite it."""
    patches: list[Patch] = []
    with contextlib.suppress(NotNeeded):
        # The FX graph cache and the AOTAutograd cache both hash every attribute of this object.
        details = getattr(target("torch._inductor.codecache"), "FxGraphHashDetails", None)
        if details is None:
            raise Incompatible("the compile cache's key cannot be told about fixes")
        describe = details.__init__

        @functools.wraps(describe)
        def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
            describe(self, *args, **kwargs)
            self.applied_fixes = tag()

        patches.append(Patch(details, "__init__", __init__))
    with contextlib.suppress(NotNeeded):
        # Dynamo's precompile cache is keyed by the compiled function alone.
        identify = target("torch._dynamo.package", "CompilePackage", "source_id_from_fn")

        def source_id_from_fn(fn: Any) -> str:
            return hashlib.sha256((identify(fn) + tag()).encode()).hexdigest()

        package = target("torch._dynamo.package", "CompilePackage")
        patches.append(Patch(package, "source_id_from_fn", staticmethod(source_id_from_fn)))
    return patches
