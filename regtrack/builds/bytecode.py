"""Bytecode that one tree of Python files can take from another."""

import os
from contextlib import suppress
from pathlib import Path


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
