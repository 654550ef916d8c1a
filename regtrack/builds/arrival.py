"""Reading a file while another thread is still downloading it."""

import io
import os
import threading
from concurrent.futures import CancelledError
from contextlib import suppress
from pathlib import Path


class Arrival:
    def __init__(self) -> None:
        self._over, self._abandoned, self._size = threading.Event(), False, 0

    def end(self, *, abandon: bool = False) -> None:
        """No more bytes will come."""
        self._abandoned = abandon
        self._over.set()

    def wait(self, path: Path, size: int) -> bool:
        """Until the file has this size. Returns whether more may come."""
        while self._size < size and not self._over.is_set():
            with suppress(FileNotFoundError):
                self._size = os.stat(path).st_size
            self._over.wait(0.02 * (self._size < size))
        if self._abandoned:
            raise CancelledError
        return not self._over.is_set()


class Following(io.FileIO):
    """A read waits for its bytes."""

    def __init__(self, path: Path, arrival: Arrival) -> None:
        super().__init__(path)
        self._path, self._arrival = path, arrival

    def wait(self, size: int) -> None:
        self._arrival.wait(self._path, size)

    def read(self, size: int | None = -1) -> bytes:
        self.wait(self.tell() + (size or 0))
        return super().read(size)
