"""Reading a file while another thread is still downloading it."""

import io
import os
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path


class Arrival:
    """A file that is still growing. A reader waits here for the bytes that it needs."""

    def __init__(self) -> None:
        self._over = threading.Event()
        self._abandoned = False
        self._size = 0

    def end(self, *, abandon: bool = False) -> None:
        """No more bytes will come."""
        self._abandoned = abandon
        self._over.set()

    def wait(self, path: Path, size: int) -> bool:
        """Until the file has this size. Returns whether more may come."""
        while self._size < size and not self._over.is_set():
            with suppress(FileNotFoundError):
                self._size = os.stat(path).st_size
            self._over.wait(0.02 if self._size < size else 0)
        if self._abandoned:
            raise CancelledError
        return not self._over.is_set()


class Following(io.FileIO):
    """A read waits for its bytes."""

    def __init__(self, path: Path, arrival: Arrival) -> None:
        super().__init__(path)
        self._path = path
        self._arrival = arrival

    def wait(self, size: int) -> None:
        self._arrival.wait(self._path, size)

    def read(self, size: int | None = -1) -> bytes:
        self.wait(self.tell() + (size or 0))
        return super().read(size)
