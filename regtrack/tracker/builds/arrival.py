"""A wheel that can be read while another thread is still downloading it."""

import os
import threading
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from regtrack.tracker.builds import ranges
from regtrack.tracker.builds.unpacking import entries_of
from regtrack.tracker.model.build import Wheel

_POLL_SECONDS = 0.02


class Arrival:
    """One download, which is written to one of `paths`."""

    def __init__(self, wheel: Wheel, paths: Sequence[Path]) -> None:
        self._wheel = wheel
        self._paths = paths
        self._over = threading.Event()

    def end(self, whole: Path | None) -> None:
        """No more will come. Without the `whole` file, every read from now on raises EOFError."""
        self._paths = [whole] if whole else []
        self._over.set()

    def _await(self, start: int, end: int) -> bytes:
        while True:
            is_over = self._over.is_set()
            for path in self._paths:
                with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
                    if os.fstat(file.fileno()).st_size >= end:
                        return os.pread(file.fileno(), end - start, start)
            if is_over:
                raise EOFError
            self._over.wait(_POLL_SECONDS)

    @contextmanager
    def opened(self) -> Iterator[zipfile.ZipFile]:
        """The list of files and the metadata come last in a wheel, so they are fetched apart.

        Raises NoRangesError where that cannot be done, or the wheel needs no download.
        """
        if not self._wheel.remote:
            raise ranges.NoRangesError
        with ranges.opened(self._wheel) as archive:
            ranges.read_many(archive, entries_of(archive, metadata=True))
            ranges.read_the_rest_from(archive, self._await)
            yield archive
