"""Working folders in the home, which several processes and machines may share."""

import os
import platform
import re
import secrets
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from regtrack.support.files import digest, locked

_HOST = digest(platform.node())[:4]
_SCRATCH_NAME = re.compile(r"[0-9a-f]{4}\.[0-9a-f]{8}")
_KEPT_MARK = ".regtrack-kept"  # beside each kept folder, since a script can change what is in it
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
    """Remove the scratch folders that killed processes left. Each has our name and our lock.

    Some network mounts keep locks to each machine, so another's folder must also be old.
    """
    for lock in (home / "work").glob("*.lock"):
        folder = lock.with_suffix("")
        if not _SCRATCH_NAME.fullmatch(folder.name):
            continue
        with suppress(OSError):
            old = time.time() - os.lstat(folder).st_mtime > _ABANDONED
            if old or folder.name.startswith(f"{_HOST}."):
                with locked(lock, wait=False) as free:
                    if free:
                        remove(folder)
                        lock.unlink()


def kept_folder(home: Path) -> Path:
    """A new folder that stays until it is discarded."""
    (home / "kept").mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(dir=home / "kept", prefix=time.strftime("%Y%m%d-%H%M%S-"))
    Path(folder + _KEPT_MARK).touch()
    return Path(folder)


def discard(kept: Path) -> None:
    remove(kept)
    Path(f"{kept}{_KEPT_MARK}").unlink(missing_ok=True)


def discard_all_kept(home: Path) -> None:
    for mark in (home / "kept").glob(f"?*{_KEPT_MARK}"):
        discard(mark.with_suffix(""))
