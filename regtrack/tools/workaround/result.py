"""The answer of `workaround`."""

import msgspec

from regtrack.support.budget import Ending
from regtrack.tools.ablate.result import Layer


class Workaround(msgspec.Struct, kw_only=True):
    """A change under which the script passes, and agrees with eager."""

    summary: str
    code: str  # to put before the script
    keeps_inductor: bool
    graphs: int  # that are still compiled
    operators: int  # in those graphs
    operators_before: int | None  # None where the bug keeps them from being counted
    plain: bool  # it passed under plain Python too, which cuda-sim cannot


class Workarounds(msgspec.Struct, kw_only=True):
    """The ways around one bug on one build, those that keep the most compiled first."""

    schema: int = 1
    repro: str
    torch: str
    device: str
    layer: Layer | None
    workarounds: list[Workaround]
    fixes: list[str]  # runtime patches under which it passes as it is written
    release: str | None  # the nearest on which it does
    ended: Ending
    notes: list[str]
