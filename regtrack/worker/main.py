"""Entry point. Arguments: cold|warm, a socket's descriptor, and the folders of shared caches."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import json
import socket
import sys

from . import hooking, trial
from .process import keeper, plain
from .protocol import Job
from .simulation import card
from .speedups import shortcuts, warm


def _leave_quickly(code: int, hasty: bool) -> None:
    """Do what shutdown does for the script, but skip tearing down the parent's modules."""
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    if hasty:
        trial.leave(code)
    ctypes.PyDLL(None).exit(code)  # C++ exit handlers run, and may abort as they would cold


def main() -> None:
    mode, descriptor, *shared = sys.argv[1:]
    line = socket.socket(fileno=int(descriptor))
    sys.modules["_regtrack_main"] = sys.modules["__main__"]
    hooking.start()
    if simulated := card.chosen():
        card.plug_in(simulated)
    if mode == "warm":
        shortcuts.install(shared, kernels=True)
        line = warm.serve(line)
    with line.makefile("rb") as file:
        job: Job = json.loads(file.readline() or sys.exit())
    if mode == "cold" and job["speedups"]:
        shortcuts.install(shared, kernels=False)
    rank = keeper.keep(job, line)
    if job["plain"]:
        trial.enter(job, rank)
        plain.become_script(job, trial.report_of(job, rank))
    running = trial.Trial(job, rank)
    code = running.run(forked=mode == "warm")
    if mode == "warm" or running.hasty:
        _leave_quickly(code, running.hasty)
    sys.exit(code)
