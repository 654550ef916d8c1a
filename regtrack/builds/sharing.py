"""Identical files are stored once. uv does that for dependencies; this does it for torch."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from regtrack.files import file_digest


def _files(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names)


def share_files(folder: Path, pool: Path) -> None:
    """Hard-link each file to the pool's copy of the same content.

    Contents are hashed here, since a repacked wheel's RECORD may be out of date.
    """
    pool.mkdir(parents=True, exist_ok=True)
    for path in _files(folder):
        stat = os.lstat(path)
        pooled = os.path.join(pool, f"{file_digest(path)}-{stat.st_mode & 0o111:o}")
        with suppress(OSError):  # a file that cannot be linked just stays a copy
            try:
                os.link(path, pooled)
            except FileExistsError:
                # A file that was edited in place, through some environment, must not spread.
                if file_digest(pooled) != os.path.basename(pooled).partition("-")[0]:
                    os.unlink(pooled)
                    os.link(path, pooled)
                    continue
                os.link(pooled, path + "~")
                os.replace(path + "~", path)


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


def release_unused(pool: Path) -> None:
    for path in _files(pool):
        with suppress(FileNotFoundError):
            if os.lstat(path).st_nlink == 1:
                os.unlink(path)
