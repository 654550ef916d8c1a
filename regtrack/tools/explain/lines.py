"""Trace the changed functions line by line, under the repro and under a plain program."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from regtrack.support.lanes import together
from regtrack.tools.explain.experiments import Experiments
from regtrack.tools.explain.spectrum import Spectrum, TracedBuild
from regtrack.tracker.catalog.healthy import control_program
from regtrack.tracker.grafting.modules import Place, Tree, uncollected
from regtrack.tracker.grafting.transplant import Donor
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.request import Instruments

_BACKENDS = {"Inductor": "inductor", "AOTAutograd": "aot_eager", "Dynamo": "eager"}


def spectrum(
    trials: Experiments,
    builds: tuple[Build, Build],
    forward: Donor,
    changed: Collection[Place],
    stages: Mapping[str, int],
) -> Spectrum | None:
    """`builds` are the failing and the passing one. None if tracing changes how the repro ends."""
    request = trials.request
    steps = [backend for stage, backend in _BACKENDS.items() if stages.get(stage)][:1]
    if stages.get("export"):
        steps.append("export")
    if re.search(r"aoti_compile|aot_compile", request.repro.source):
        steps.append("aoti")
    if re.search(r"backward\(|grad\(", request.repro.source):
        steps.append("backward")

    def side(build: Build, tree: Tree, expected: str) -> TracedBuild | None:
        spans = defaultdict(list)
        for place in changed:
            if (unit := tree.unit(place)) and unit.kind == "function":
                spans[place.file].append((unit.first, unit.last))
        asked = Instruments(cover=dict(spans), hasty=trials.hasty, patterns="inductor" in steps)
        programs = (request, control_program(steps, request.device))
        repro, control = trials.run(build, [replace(each, instruments=asked) for each in programs])
        lines = (run.seen.lines if run.seen else {} for run in (repro, control))
        return TracedBuild(tree, *lines) if repro.outcome == expected else None

    failing, passing = together(
        lambda: side(builds[0], forward.host, "bug"), lambda: side(builds[1], forward.donor, "pass")
    )
    with uncollected():
        return Spectrum(forward, failing, passing, changed) if failing and passing else None
