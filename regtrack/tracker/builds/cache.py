"""The installed builds on disk: what is there, what is in use, and making room."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import msgspec

from regtrack.support import scratch
from regtrack.support.files import digest, locked, write_whole
from regtrack.tracker.builds.uv import CACHE, run_uv
from regtrack.tracker.model.build import Build, public

_RECORD = "build.json"  # written last and removed first: a folder without it is debris
_REGISTERED = "registered"


def _read(folder: Path) -> Build | None:
    try:
        build = msgspec.json.decode((folder / _RECORD).read_bytes(), type=Build)
    except (OSError, msgspec.DecodeError):
        return None
    # An environment does not survive a move, or the loss of the Python that it links to.
    has_moved = os.path.realpath(build.folder) != os.path.realpath(folder)
    return build if os.path.exists(build.interpreter) and not has_moved else None


def _distributions(folder: Path) -> set[str]:
    patterns = ("env/lib/*/site-packages/*.dist-info", "layers/*/*.dist-info")
    return {path.stem for pattern in patterns for path in folder.glob(pattern)}


class Cache:
    """The installed builds on disk, one folder each.

    The home may be a folder of the user's, so only what is provably ours is counted or deleted.
    """

    def __init__(self, home: Path) -> None:
        self.home = home
        self.root = home / "builds"

    def get(self, slot: str) -> Build | None:
        return _read(self.root / slot)

    def own_folder(self, interpreter: str) -> Path:
        return self.home / "own" / digest(interpreter)

    def own(self, interpreter: str) -> Build | None:
        """An interpreter of the user's, as it was when last run."""
        return _read(self.own_folder(interpreter))

    def builds(self) -> list[Build]:
        return sorted(filter(None, map(_read, self.root.glob("*"))), key=public)

    def _installed_here(self, folder: Path) -> list[Path]:
        """The entries that are named for a build. Its lock is made first, and is never removed."""
        locks = self.home / "locks"
        return [path for path in folder.glob("*") if (locks / f"{path.name}.install").exists()]

    def _own(self) -> list[Build]:
        """Every interpreter of the user's that has been run."""
        return [*filter(None, map(_read, self.home.glob("own/*")))]

    def registered(self) -> list[Build]:
        """Users' interpreters, as they were when last run."""
        marks = self.home.glob(f"own/*/{_REGISTERED}")
        return sorted(filter(None, (_read(mark.parent) for mark in marks)), key=public)

    def register(self, build: Build) -> None:
        (Path(build.folder) / _REGISTERED).touch()

    def commit(self, build: Build) -> None:
        write_whole(Path(build.folder) / _RECORD, msgspec.json.encode(build))

    def last_used(self, build: Build) -> float:
        return (Path(build.folder) / _RECORD).stat().st_mtime

    def touch(self, build: Build) -> None:
        (Path(build.folder) / _RECORD).touch()

    def hold(self, folder: Path) -> AbstractContextManager[bool]:
        """No process removes a build while this is held."""
        return locked(self.home / "locks" / f"{folder.name}.use", shared=True)

    def installing(self, folder: Path) -> AbstractContextManager[bool]:
        return locked(self.home / "locks" / f"{folder.name}.install")

    @contextmanager
    def _alone(self, folder: Path) -> Iterator[bool]:
        with locked(self.home / "locks" / f"{folder.name}.use", wait=False) as taken:
            yield taken

    def in_use(self, build: Build) -> bool:
        with self._alone(Path(build.folder)) as alone:
            return not alone

    def size(self) -> int:
        """Bytes on disk, counting shared files once."""
        builds = {Path(build.folder) for build in (*self.builds(), *self._own())}
        parts = sorted({*builds, *self._installed_here(self.root), *self.home.glob(CACHE)})
        if not parts:
            return 0
        listing = subprocess.run(["du", "-skc", *parts], capture_output=True, text=True).stdout
        return int(listing.splitlines()[-1].split()[0]) * 1024

    def remove(self, folder: Path) -> bool:
        """Delete a build and the bytes that only it used. False if it is in use."""
        with self._alone(folder) as alone:
            if not alone:
                return False
            had = _distributions(folder)
            (folder / _RECORD).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
        kept = {name for other in self.root.glob("*") for name in _distributions(other)}
        # uv's cache holds a hard link to every file, so the bytes stay until it lets go too.
        if names := {name.partition("-")[0] for name in had - kept} - {"torch"}:
            run_uv(self.home, "cache", "clean", *sorted(names))
        return True

    def sweep(self) -> None:
        """Remove what interrupted installs and killed runs left behind."""
        scratch.sweep(self.home)
        for folder in self._installed_here(self.root):
            with self._alone(folder) as alone:
                if alone and not _read(folder):
                    shutil.rmtree(folder, ignore_errors=True)

    def shrink(self, cap: int) -> list[Build]:
        """Evict the least recently used builds until the cache fits. Returns them."""
        evicted = []
        for build in sorted(self.builds(), key=self.last_used):
            if self.size() <= cap:
                break
            if self.remove(Path(build.folder)):
                evicted.append(build)
        return evicted

    def prune(self, cap: int) -> list[Build]:
        self.sweep()
        evicted = self.shrink(cap)
        scratch.discard_all_kept(self.home)
        for mark in self._installed_here(self.home / "unusable"):
            mark.unlink()
        for build in (*self.builds(), *self._own()):
            with self._alone(Path(build.folder)) as alone:
                if alone:
                    for name in ("overlays", "shared/kernels"):
                        shutil.rmtree(Path(build.folder) / name, ignore_errors=True)
        run_uv(self.home, "cache", "prune" if self.builds() else "clean")
        return evicted
