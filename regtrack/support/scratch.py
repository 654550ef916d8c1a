"""Working folders in the home, which several processes and machines may share."""

import os
import platform
import secrets
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regtrack.support.files import digest, locked

_HOST = digest(platform.node())[:4]
_ABANDONED = 14 * 86400  # longer than any trial may run


def remove(folder: Path) -> None:
    """Delete a tree, whatever modes and depth a script gave it. No link is followed."""
    with suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if folder.is_dir() and not folder.is_symlink():
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, folder], capture_output=True)


@contextmanager
def scratch(home: Path) -> Iterator[Path]:
    """A new folder. A lock beside it says that it is in use."""
    folder = home / "work" / f"{_HOST}.{secrets.token_hex(4)}"
    lock = Path(f"{folder}.lock")
    with locked(lock):
        try:
            folder.mkdir(mode=0o700)
            yield folder
        finally:
            remove(folder)
            lock.unlink(missing_ok=True)


def sweep(home: Path) -> None:
    """Remove what killed processes left.

    Some network mounts keep locks to each machine, so another's folder must also be old.
    """
    for folder in (home / "work").glob("*/"):
        with suppress(OSError):
            old = time.time() - os.lstat(folder).st_mtime > _ABANDONED
            if old or folder.name.startswith(f"{_HOST}."):
                lock = Path(f"{folder}.lock")
                with locked(lock, wait=False) as free:
                    if free:
                        remove(folder)
                        lock.unlink()
