"""A command in a build, with the user's own terminal, folder and variables. Not a trial."""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.tracker.builds.runtime import build_environment, runtime_folder
from regtrack.tracker.execution.local.launch import fix_variables
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.request import Variant
from regtrack.worker import pytest_marker

_MISLEADING = ("PYTHONHOME", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX", "VIRTUAL_ENV")


def _marker_variables() -> dict[str, str]:
    """These give any pytest in the build the `torch_bug` marker, which asks this Python."""
    command = [sys.executable, "-P", "-m", "regtrack.tracker.run.marker"]
    ours = {name: value for name, value in os.environ.items() if name == "PYTHONPATH"}
    plugins = filter(None, [os.environ.get("PYTEST_PLUGINS"), "_regtrack_worker.pytest_marker"])
    return {
        "PYTEST_PLUGINS": ",".join(plugins),
        pytest_marker.VARIABLE: json.dumps({"command": command, "env": ours}),
    }


def run_attached(home: Path, build: Build, variant: Variant, layer: str, command: list[str]) -> int:
    env = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
    env |= build_environment(
        home, build, [layer, runtime_folder(home) / "hook" if variant.fixes else ""]
    )
    env["PATH"] = os.pathsep.join(filter(None, [layer and f"{layer}/bin", env["PATH"]]))
    env |= {**fix_variables(variant, verbose=True), **variant.env}
    env |= _marker_variables()
    program = build.interpreter if command[0] in ("python", "python3") else command[0]
    try:
        process = subprocess.Popen([program, *command[1:]], env=env)
    except OSError as error:
        tip = "Put the command after --, as in: regtrack exec --torch 2.12 -- python FILE"
        raise InputError(f"Cannot run {command[0]}: {error.strerror}.", tip) from error
    # Ctrl-C belongs to the command, which may be a debugger.
    with ExitStack() as stack:

        def pass_on(number: int, frame: object) -> None:
            process.send_signal(number)

        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
            for number in (signal.SIGTERM, signal.SIGHUP):
                stack.callback(signal.signal, number, signal.signal(number, pass_on))
        code = process.wait()
    return code if code >= 0 else 128 - code
