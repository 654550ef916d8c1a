"""What `reduce` found."""

from typing import Literal

import msgspec

ReductionEnding = Literal["minimal", "budget", "interrupted"]


class WrittenTest(msgspec.Struct):
    """A test that fails on the failing build, and passes on the good ones."""

    source: str
    upstream_file: str | None  # where it belongs in PyTorch; None for a user's own guard


class Reduction(msgspec.Struct, kw_only=True):
    """A smaller script with the same bug, and how far it was confirmed."""

    schema: int = 1
    repro: str
    torch: str
    good: list[str]  # the builds on which every kept version passes
    signature: str | None  # of the original
    file: str
    source: str
    lines_before: int  # of code: blank lines and comments do not count
    lines_after: int
    confirmed: bool
    standalone: bool  # it fails under plain `python FILE`, in an empty folder
    ended: ReductionEnding
    trials: int
    seconds: float
    notes: list[str]
    test: WrittenTest | None = None
