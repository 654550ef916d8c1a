"""Bytecode for a new build: compiled while it installs, or taken from another build."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regtrack.builds.runtime import base_environment


@contextmanager
def compiling(home: Path, python: Path, *packages: Path) -> Iterator[None]:
    """Meanwhile, idle cores compile what torch imports from these folders as they fill."""
    with subprocess.Popen(
        [python, "-S", "-m", "_regtrack_worker.speedups.bytecode", *packages],
        env=base_environment(home, str(python)),
        cwd=python.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            yield
        finally:
            process.kill()


def borrow_bytecode(packages: Path, donor: Path) -> None:
    """Link the donor's bytecode for every source file that the two trees share."""
    for parent, folders, names in os.walk(donor):
        if os.path.basename(parent) != "__pycache__":
            folders[:] = [name for name in folders if name != "include"]
            continue
        ours = os.path.join(packages, os.path.relpath(parent, donor))
        for name in names:
            source = name.partition(".")[0] + ".py"
            with suppress(OSError):
                if os.path.samefile(
                    *(os.path.join(os.path.dirname(p), source) for p in (parent, ours))
                ):
                    os.makedirs(ours, exist_ok=True)
                    os.link(os.path.join(parent, name), os.path.join(ours, name))
