"""What is known of a repro beside its outcomes: its layer, its culprit, its duplicates."""

import msgspec


class Function(msgspec.Struct, frozen=True):
    """A function of torch, by its file and qualified name."""

    file: str
    name: str


class Findings(msgspec.Struct):
    """The latest stored answers about one repro, as the status shows them."""

    layer: str | None = None
    workarounds: list[str] = []
    reduced: str | None = None
    culprit: list[Function] = []  # only when proven


class Duplicate(msgspec.Struct):
    """A stored repro that may be the same bug, and the clues to that."""

    repro: str
    issue: str
    why: str
