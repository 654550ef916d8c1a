"""Which nightly and release first held a commit."""

import msgspec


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
