"""Entry point. Arguments: cold|warm, a socket's descriptor, the build's shared folder, [a job]."""

from __future__ import annotations

import atexit
import contextlib
import gc
import json
import os
import socket
import sys
import threading

from . import keeper, shortcuts, trial, warm


def _leave_quickly(code: int) -> None:
    """Do what shutdown does for the script, but skip tearing down the parent's modules."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    os._exit(code)


def main() -> None:
    mode, descriptor, shared, *rest = sys.argv[1:]
    line = socket.socket(fileno=int(descriptor))
    shortcuts.install(shared)
    path, line = warm.serve(line) if mode == "warm" else (rest[0], line)
    with open(path, encoding="utf-8") as file:
        job = json.load(file)
    code = trial.run(job, keeper.keep(job, line))
    if mode == "warm":
        _leave_quickly(code)
    sys.exit(code)
