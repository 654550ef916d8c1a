"""Apply the requested fixes in a trial, in the processes it starts, and under `regtrack exec`."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

import fixes

from ..importing import when_imported

VARIABLE = "REGTRACK_APPLY_FIXES"


def apply_fixes(files: dict[str, str | None]) -> list[dict[str, str]]:
    """`files` maps each name to a user's file, or to None for a bundled fix."""
    for path in filter(None, files.values()):
        fixes.register(path)
    return [result._asdict() for result in fixes.apply(*files)]


def is_torch_helper() -> bool:
    """Compile workers and ISA probes trace nothing, and fixes would triple their start."""
    command = " ".join(getattr(sys, "orig_argv", ()))
    return "compile_worker" in command or "cdll.LoadLibrary" in command


def at_startup() -> None:
    request = json.loads(os.environ.get(VARIABLE) or "null")
    if not request:
        return

    def patch(torch: Any) -> None:
        for result in apply_fixes(request["files"]):
            if request["verbose"]:
                print("regtrack: fix {name}: {status} ({reason})".format(**result), file=sys.stderr)

    when_imported("torch", patch)
