"""Which files of some folders a trial opens, as the kernel tells it. Native code is seen too."""

from __future__ import annotations

import contextlib
import os
import struct

from . import linux

_OPENED = 0x20
_OVERFLOWED = 0x4000
_IS_FOLDER = 0x40000000
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name that follows
_MAX_FILES = 2000


class Opens:
    """An inotify watch. `complete` turns false as soon as an opened file may have been missed."""

    def __init__(self, starts: list[tuple[str, str]]) -> None:
        """Each is the start of a real path, such as `/data/` or `/data/batch`, after its prefix."""
        self.files: set[str] = set()
        self.complete = True
        self._starts: dict[int, tuple[str, ...]] = {}
        self._descriptor = -1
        try:
            if starts:
                self._descriptor = linux.call("inotify_init1", os.O_NONBLOCK | os.O_CLOEXEC)
            for prefix, start in starts:
                with contextlib.suppress(FileNotFoundError, PermissionError):
                    folder = os.fsencode(prefix + os.path.dirname(start))
                    watch = linux.call("inotify_add_watch", self._descriptor, folder, _OPENED)
                    self._starts[watch] = (*self._starts.get(watch, ()), start)
        except OSError:
            self.complete = False

    def _take(self, events: bytes) -> None:
        offset = 0
        while offset < len(events):
            watch, mask, _, length = _EVENT.unpack_from(events, offset)
            offset += _EVENT.size + length
            name = os.fsdecode(events[offset - length : offset].rstrip(b"\0"))
            if mask & _OVERFLOWED or len(self.files) > _MAX_FILES:
                self.complete = False
            elif mask & _OPENED and not mask & _IS_FOLDER:
                starts = self._starts[watch]
                path = os.path.join(os.path.dirname(starts[0]), name)
                if path.startswith(starts):
                    self.files.add(path)

    def collect(self) -> None:
        """Take in what has been opened since the last call."""
        with contextlib.suppress(BlockingIOError):
            while self._descriptor >= 0:
                self._take(os.read(self._descriptor, 2**16))

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
