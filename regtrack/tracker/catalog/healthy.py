"""The bundled programs that torch compiles correctly."""

import re
from collections.abc import Sequence
from dataclasses import replace

from regtrack.support import resources
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.request import Request, Variant

# In place of a file's last line. It answers through the marks, which a trial reports.
_IN_TURN = """
ended = set()
try:
    for name in sys.argv[1].split(","):
        globals()[f"program_{name}"]()
        if __marks__.reached:
            break
        ended.add(name)
finally:
    __marks__.reached = ended
"""


def healthy_programs(backend: str, device: str = "cpu") -> dict[str, Request]:
    """By name. Each is checked by the eager oracle."""
    programs = {}
    for repro in map(load_repro, sorted((resources.REPROS / "healthy").glob("*.py"))):
        for name in re.findall(r"^def program_(\w+)", repro.source, re.M):
            programs[name] = Request(repro, device, Variant(args=(name, backend)))
    return programs


def in_turn(program: Request, names: Sequence[str]) -> Request:
    """These programs of one file in one process, until one fails or runs a marked function.

    Its observation has the names of those before that one as what it reached.
    """
    definitions = program.repro.source.rstrip().rpartition("\n")[0]
    variant = replace(program.variant, args=(",".join(names), *program.variant.args[1:]))
    return replace(program, variant=variant).with_source(definitions + _IN_TURN).without_oracles()


def control_program(steps: Sequence[str], device: str) -> Request:
    repro = load_repro(resources.REPROS / "healthy" / "control.py")
    return Request(repro, device, Variant(args=tuple(steps)))
