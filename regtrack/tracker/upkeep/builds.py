"""`regtrack builds`: listing, adding and removing."""

import time
from collections.abc import Sequence
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.settings import parse_size
from regtrack.tracker.builds.cache import Cache
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.builds.resolver import matching
from regtrack.tracker.model.build import Build, Candidate
from regtrack.tracker.upkeep.result import Builds, CacheContents, CachedBuild, PrunedCache


def _about(cache: Cache, build: Build) -> CachedBuild:
    return CachedBuild(
        torch=build.version,
        channel=build.channel,
        python=build.facts.python,
        last_used=time.strftime("%Y-%m-%d %H:%M", time.localtime(cache.last_used(build))),
        in_use=cache.in_use(build),
        interpreter=build.interpreter,
    )


def listed(cache: Cache, cap: int) -> CacheContents:
    builds = [_about(cache, build) for build in (*cache.builds(), *cache.registered())]
    return CacheContents(builds, cache.size(), cap)


def add(provider: Provider, candidates: Sequence[Candidate]) -> Builds:
    added = []
    for candidate in candidates:
        with provider.use(candidate) as build:
            if build.wheel is None:
                provider.cache.register(build)
        added.append(_about(provider.cache, build))
    return Builds(added)


def remove(cache: Cache, names: Sequence[str]) -> Builds:
    chosen = {build.key: build for name in names for build in matching(cache, name)}
    removed = []
    for build in chosen.values():
        removed.append(_about(cache, build))
        if not cache.remove(Path(build.folder)):
            raise InputError(f"torch {build.version} is in use.", "Wait for that run to end.")
    return Builds(removed)


def prune(cache: Cache, max_size: str | int | None, usual_cap: int) -> PrunedCache:
    try:
        cap = usual_cap if max_size is None else parse_size(max_size)
    except ValueError as error:
        raise InputError(f"--max-size cannot be {max_size!r}.", f"Give {error}.") from error
    before = cache.size()
    removed = [build.version for build in cache.prune(cap)]
    after = cache.size()
    return PrunedCache(removed, after, freed=max(before - after, 0))
