"""What `doctor` found."""

from typing import Literal

import msgspec

Health = Literal["ok", "note", "problem"]


class Check(msgspec.Struct):
    """One thing that `doctor` looked at."""

    name: str
    state: Health
    detail: str


class Checks(msgspec.Struct):
    """All that `doctor` looked at."""

    checks: list[Check]
