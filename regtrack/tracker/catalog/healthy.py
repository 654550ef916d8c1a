"""The bundled programs that torch compiles correctly."""

import re
from collections.abc import Sequence

from regtrack.support import resources
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.request import Request, Variant


def healthy_programs(backend: str, device: str = "cpu") -> dict[str, Request]:
    """By name. Each is checked by the eager oracle."""
    programs = {}
    for repro in map(load_repro, sorted((resources.REPROS / "healthy").glob("*.py"))):
        for name in re.findall(r"^def program_(\w+)", repro.source, re.M):
            programs[name] = Request(repro, device, Variant(args=(name, backend)))
    return programs


def control_program(steps: Sequence[str], device: str) -> Request:
    repro = load_repro(resources.REPROS / "healthy" / "control.py")
    return Request(repro, device, Variant(args=tuple(steps)))
