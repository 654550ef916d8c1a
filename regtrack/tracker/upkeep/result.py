"""The answers of `builds` and `db`."""

import msgspec


class CachedBuild(msgspec.Struct):
    """A build that is installed in the cache, or an interpreter that was registered."""

    torch: str
    channel: str
    python: str
    last_used: str
    in_use: bool
    interpreter: str


class Builds(msgspec.Struct):
    """The builds that were added or removed."""

    builds: list[CachedBuild]


class CacheContents(Builds):
    """All builds, the size of the cache, and the size that it is kept under."""

    bytes: int
    cap: int


class PrunedCache(msgspec.Struct):
    """The versions that were evicted, and the size of the cache afterwards."""

    removed: list[str]
    bytes: int
    freed: int


class Merged(msgspec.Struct):
    """How many trials were new in each database that was merged."""

    added: list[int]


class PrunedDatabase(msgspec.Struct):
    """How many logs and trials were deleted, and the size of the database afterwards."""

    logs: int
    trials: int
    bytes: int


class Containing(msgspec.Struct, kw_only=True):
    """The first nightly and the first release that hold a commit."""

    schema: int = 1
    commit: str
    title: str
    nightly: str | None
    release: str | None
    cherry_picked: bool
    reverted_by: list[str]
    on_main: bool  # whether main holds it now
    notes: list[str]
