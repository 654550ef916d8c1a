"""What torch's compiler did in one run, and whether a cured run did the same as a passing one."""

import re
from typing import Any, Literal, NamedTuple

import msgspec

from regtrack.support.files import digest
from regtrack.support.text import counted, one_line
from regtrack.tracker.model.generated import normalised


class Call(NamedTuple):
    """One function of torch that ran under the profiler."""

    file: str
    line: int
    name: str
    callees: list[str]
    times: int = 1


class Location(msgspec.Struct, frozen=True):
    """Where a compiled value first differs from eager's. The operator is empty if it is unknown."""

    graph: int  # counted from 1, in the order that Dynamo made them
    direction: Literal["forward", "backward"]
    operator: str = ""
    among: int = 1  # if more, those just before it could not be compiled apart from it
    file: str = ""
    line: int = 0
    code: str = ""
    kernels: tuple[str, ...] = ()


class Agreement(msgspec.Struct):
    """How edited functions compared with their originals, in eager."""

    functions: int = 0  # that were called
    inputs: int = 0  # on which the two agreed
    difference: str = ""  # the first
    noted: dict[str, list[int]] = {}  # the values that each marked expression took on those inputs
    sizes: list[int] = []  # the smallest that were data, likewise


class Observation(msgspec.Struct):
    """What the instruments of one experiment recorded."""

    calls: list[Call] = []  # empty unless the run was profiled
    lines: dict[str, set[int]] = {}  # those that ran, of the spans that were asked for
    stages: dict[str, int] = {}  # graphs that each finished; -1 where they cannot be counted
    counters: dict[str, dict[str, int]] = {}  # Dynamo's own
    operators: int = 0  # in the graphs that a backend finished
    traced: list[tuple[str, int, int]] = []  # by file and line, the operators that came from it
    subsystem: list[str] | None = None  # each use of the one that torch's bisector was asked about
    values: dict[str, Any] = {}  # by the number of each marked expression
    graphs: list[str] = []
    graph_inputs: list[dict[str, Any]] = []  # for each of the graphs, by name
    assumptions: list[str] = []  # for each of Dynamo's: its dynamic sizes and guards
    code: list[str] = []
    unresolved: list[str] = []
    comparison: Agreement | None = None
    told: list[Any] = []  # by one of regtrack's own programs

    def _count(self, group: str, name: str) -> int:
        return self.counters.get(group, {}).get(name, 0)

    @property
    def tracing(self) -> str:
        """A hash of what Dynamo made: the graphs, their dynamic sizes and their guards."""
        return digest([normalised(text) for text in (*self.graphs, *self.assumptions)])

    @property
    def fallbacks(self) -> int:
        """Frames and graphs that were given up on, and so ran in eager."""
        given_up = self._count("frames", "total") - self._count("frames", "ok")
        return given_up + self._count("aot_autograd", "not_ok")

    @property
    def breaks(self) -> set[str]:
        reasons = (r for g in ("graph_break", "unimplemented") for r in self.counters.get(g, ()))
        return {re.sub(r"0x\w+|\d+", "N", reason.strip().partition("\n")[0]) for reason in reasons}


def difference(cured: Observation, passing: Observation) -> str:
    """Why this pass may be for the wrong reason, or an empty string."""
    if new := cured.breaks - passing.breaks:
        return f"it has a graph break that the passing build lacks: {one_line(min(new), 120)}"
    if cured.fallbacks > passing.fallbacks:
        return "it falls back to eager"
    for stage, count in cured.stages.items():
        expected = passing.stages.get(stage, 0)
        if min(count, expected) < 0:
            return f"the graphs of {stage} cannot be counted in this torch"
        if count != expected:
            return (
                f"{stage} finishes {counted(count, 'graph')}, and {expected} on the passing build"
            )
    return ""
