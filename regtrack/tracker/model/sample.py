"""A trial, reduced to what the evidence for a claim depends on."""

from typing import Literal, NamedTuple

State = Literal["pass", "bug", "other", "skip", "unusable"]
EVIDENCE = ("pass", "bug")


class Sample(NamedTuple):
    """One trial, as far as a verdict depends on it."""

    outcome: State
    cold: bool = True
    machine: str = ""
    transient: bool = False  # it was cut short, or ran out of something
    outdated: bool = False  # an older worker observed it, and may have missed something
