"""A file that can be read while another thread is still downloading it."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.02


class Arrival:
    """One download, which is written to one of `paths`."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._over = threading.Event()

    def end(self, whole: Path | None) -> None:
        """No more will come. Without the `whole` file, every read from now on raises EOFError."""
        self._paths = [whole] if whole else []
        self._over.set()

    def read(self, start: int, end: int) -> bytes:
        """Waits until these bytes have come."""
        while True:
            is_over = self._over.is_set()
            for path in self._paths:
                with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                    if os.fstat(file.fileno()).st_size >= end:
                        return os.pread(file.fileno(), end - start, start)
            if is_over:
                raise EOFError
            self._over.wait(_POLL_SECONDS)
