"""Ask an interpreter what torch it has."""

import signal
import subprocess
from pathlib import Path

import msgspec

from regtrack.support.errors import ToolError, UnusableBuildError
from regtrack.support.text import one_line
from regtrack.tracker.builds.runtime import base_environment
from regtrack.tracker.model.build import Facts, Wheel, public
from regtrack.tracker.model.names import order
from regtrack.worker.facts import MARKER

_TIMEOUT = 600


class UnimportableError(UnusableBuildError):
    """`import torch` fails."""


def probe(interpreter: str, env: dict[str, str], cwd: Path, name: str, *options: str) -> Facts:
    try:
        done = subprocess.run(
            [interpreter, "-m", "_regtrack_worker.facts", *options],
            env=env,
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TIMEOUT,
        )
    except subprocess.TimeoutExpired as error:
        raise UnimportableError(f"{name} hangs on import.", "Try another build.") from error
    _, found, rest = done.stdout.partition(MARKER)
    if found:
        return msgspec.json.decode(rest.partition("\n")[0], type=Facts)
    last = (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
    if -done.returncode in (signal.SIGKILL, signal.SIGINT) or "No space left" in last:
        raise ToolError(
            f"Importing {name} was cut short: {one_line(last)}", "Check memory and disk."
        )
    raise UnimportableError(f"{name} does not import: {one_line(last, 300)}", "Try another build.")


def wheel_facts(home: Path, wheel: Wheel, python: str, folder: Path) -> Facts:
    env = base_environment(home, python)
    facts = probe(python, env, folder, f"torch {wheel.version}")
    inside = Path(facts.file).resolve().is_relative_to(folder.resolve())
    if order(facts.version).public != str(public(wheel)).removesuffix("rc0") or not inside:
        cause = f"The wheel of {wheel.version} loaded torch {facts.version} from {facts.file}."
        raise ToolError(cause, "Its file name and torch/version.py must agree.")
    return facts
