"""`regtrack builds`: listing, adding and removing."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from regtrack.builds.cache import Cache
from regtrack.builds.provider import Provider
from regtrack.builds.resolver import matching
from regtrack.model.build import Build, Candidate
from regtrack.support.errors import InputError
from regtrack.support.settings import parse_size


def _about(cache: Cache, build: Build) -> dict[str, Any]:
    return {
        "torch": build.version,
        "channel": build.channel,
        "python": build.facts.python,
        "last_used": time.strftime("%Y-%m-%d %H:%M", time.localtime(cache.last_used(build))),
        "in_use": cache.in_use(build),
        "interpreter": build.interpreter,
    }


def listed(cache: Cache, cap: int) -> dict[str, Any]:
    rows = [_about(cache, build) for build in (*cache.builds(), *cache.registered())]
    return {"builds": rows, "bytes": cache.size(), "cap": cap}


def add(provider: Provider, candidates: Sequence[Candidate]) -> dict[str, Any]:
    builds = []
    for candidate in candidates:
        with provider.use(candidate) as build:
            if build.wheel is None:
                provider.cache.register(build)
        builds.append(_about(provider.cache, build))
    return {"builds": builds}


def remove(cache: Cache, names: Sequence[str]) -> dict[str, Any]:
    removed = []
    for build in {build.key: build for name in names for build in matching(cache, name)}.values():
        removed.append(_about(cache, build))
        if not cache.remove(Path(build.folder)):
            raise InputError(f"torch {build.version} is in use.", "Wait for that run to end.")
    return {"builds": removed}


def prune(cache: Cache, max_size: str | int) -> dict[str, Any]:
    try:
        cap = parse_size(max_size)
    except ValueError as error:
        raise InputError(f"--max-size cannot be {max_size!r}.", f"Give {error}.") from error
    before, removed = cache.size(), [build.version for build in cache.prune(cap)]
    return {"removed": removed, "bytes": (after := cache.size()), "freed": max(before - after, 0)}
