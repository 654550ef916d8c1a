"""What torch's compiler did in one run, and whether a cured run did the same as a passing one."""

import re
from typing import NamedTuple

import msgspec

from regtrack.text import one_line


class Call(NamedTuple):
    file: str
    line: int
    name: str
    times: int
    callees: list[str]


# A function that runs once for each graph that a stage takes on.
_STAGES = {
    "Dynamo": ("torch/_dynamo/output_graph.py", "call_user_compiler"),
    "export": ("torch/export/_trace.py", "_produce_aten_artifact"),
    "AOTAutograd": (
        "torch/_functorch/aot_autograd.py",
        "(create_aot_state|_create_aot_dispatcher_function)",
    ),
    "Inductor": ("torch/_inductor/graph.py", "compile_to_module"),
}


class Observation(msgspec.Struct):
    calls: list[Call] = []  # empty unless the run was profiled
    counters: dict[str, dict[str, int]] = {}  # Dynamo's own

    def _count(self, group: str, name: str) -> int:
        return self.counters.get(group, {}).get(name, 0)

    @property
    def stages(self) -> dict[str, int]:
        return {
            stage: sum(c.times for c in self.calls if c.file == file and re.fullmatch(name, c.name))
            for stage, (file, name) in _STAGES.items()
        }

    @property
    def graphs(self) -> tuple[int, int]:
        return self._count("stats", "unique_graphs"), self._count("aot_autograd", "ok")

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
    if cured.graphs != passing.graphs:
        return "it compiles another number of graphs than the passing build"
    for stage, count in cured.stages.items() if cured.calls else ():
        if count != passing.stages[stage]:
            return f"{stage} takes {count} graphs, and {passing.stages[stage]} on the passing build"
    return ""
