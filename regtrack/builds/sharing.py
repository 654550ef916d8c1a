"""Identical files are stored once. uv does that for dependencies; this does it for torch."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from regtrack.support.files import file_digest

_LARGE = 2**20


def _same_bytes(first: str, second: str) -> bool:
    with open(first, "rb", buffering=0) as one, open(second, "rb", buffering=0) as other:
        while (block := one.read(_LARGE)) == other.read(_LARGE):
            if not block:
                return True
    return False


def _files(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (os.path.join(parent, name) for name in names)


def _share(path: str, content: str, pool: Path) -> None:
    pooled = os.path.join(pool, f"{content}-{os.lstat(path).st_mode & 0o111:o}")
    try:
        os.link(path, pooled)
    except FileExistsError:
        if _same_bytes(path, pooled):
            os.link(pooled, path + "~")
            os.replace(path + "~", path)
        else:  # it was edited in place, through some environment, and must not spread
            os.unlink(pooled)
            os.link(path, pooled)


def share_files(folder: Path, pool: Path) -> None:
    """Hard-link each file to the pool's copy of the same content.

    Contents are hashed here, since a repacked wheel's RECORD may be out of date. The C++ headers
    are left alone: they are most of the files, and so of the time, but few of the bytes.
    """

    def share(paths: list[str]) -> None:
        for path in paths:
            content = file_digest(path)
            with suppress(OSError):  # a file that cannot be linked just stays a copy
                _share(path, content, pool)

    pool.mkdir(parents=True, exist_ok=True)
    paths = [path for path in _files(folder) if not path.endswith(".h")]
    large = {path for path in paths if os.lstat(path).st_size > _LARGE}
    # Threads only slow each other down on small files, so those go together.
    batches = [[path for path in paths if path not in large], *([path] for path in large)]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
        list(threads.map(share, batches))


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
