"""The answer of `workaround`."""

import msgspec

from regtrack.support.budget import Ending
from regtrack.tools.ablate.result import Layer
from regtrack.tracker.model.dependence import DataDependence


class Workaround(msgspec.Struct, kw_only=True):
    """A change under which the script passes, and agrees with eager."""

    summary: str
    code: str  # to put before the script
    keeps_inductor: bool
    graphs: int  # that are still compiled
    operators: int  # in those graphs
    operators_before: int | None  # None where the bug keeps them from being counted
    plain: bool  # it passed under plain Python too, which cuda-sim cannot


class Edit(msgspec.Struct, kw_only=True):
    """A change to the user's source that keeps one graph, and equals the original in eager."""

    diff: str
    assumes: str  # in plain words; empty if it holds for any input
    inputs: int  # on which the two were compared
    sizes: list[int]  # the smallest that data took on them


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
    edits: list[Edit] = []
    data_dependence: DataDependence | None = None
    releases_tried: dict[str, str] = {}  # what each did
