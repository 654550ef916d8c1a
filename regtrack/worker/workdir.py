"""A working folder that reads like the script's own, while what is written stays with the trial."""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterable

_MAX_ENTRIES, _MAX_COPIED = 5000, 256 * 2**20
_LEFT_OUT = ("__pycache__", "torch_compile_debug", ".git")


class Mirror:
    def __init__(self, work: str, home: str) -> None:
        self._work, self._home = os.path.realpath(work), home

    def _twin(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._home, os.path.relpath(path, self._work)))

    def _link(self, folder: str, names: Iterable[str]) -> None:
        for name in names:
            with contextlib.suppress(OSError):
                os.symlink(os.path.join(self._twin(folder), name), os.path.join(folder, name))

    def _fill(self, folder: str) -> None:
        with contextlib.suppress(OSError), os.scandir(self._twin(folder)) as entries:
            names = [entry.name for entry, _ in zip(entries, range(_MAX_ENTRIES))]
            self._link(folder, (name for name in names if name not in _LEFT_OUT))

    def fill(self, named: Iterable[str]) -> None:
        """Files that the script names are copied, since native code writes to them unseen."""
        self._fill(self._work)
        for name in named:
            parts = os.path.normpath(name).split("/")
            if parts[0] != "..":
                self._link(self._work, parts[:1])
                self.detach(os.path.join(self._work, *parts))
            elif len(parts) > 1 and parts[1] != "..":
                self._link(os.path.dirname(self._work), parts[1:2])

    def original(self, path: str) -> str:
        """The user's file that a path in the working folder stands for; others as they are."""
        if not (path + "/").startswith(self._work + "/"):
            beside = path.startswith(os.path.dirname(self._work) + "/")
            return os.path.realpath(path) if beside else path
        own = os.path.lexists(path) and os.path.realpath(path) == path != self._work
        return path if own else self._twin(path)

    def detach(self, path: str) -> None:
        """Before a change, swap each link on the way to it for a folder or copy of our own."""
        here = self._work
        for part in os.path.relpath(path, here).split("/") if path.startswith(here + "/") else ():
            here = os.path.join(here, part)
            twin = self._twin(here)
            with contextlib.suppress(OSError):
                if os.readlink(here) != twin:
                    return
                if os.path.isdir(twin):
                    os.unlink(here)
                    os.mkdir(here)
                    self._fill(here)
                elif not os.path.exists(twin):
                    os.unlink(here)
                elif os.path.isfile(twin) and os.path.getsize(twin) <= _MAX_COPIED:
                    os.unlink(here)
                    shutil.copy2(twin, here)
