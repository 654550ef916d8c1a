"""Download likely next builds in the background."""

import os
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from regtrack.builds.download import CancelledError, download
from regtrack.model.build import Wheel
from regtrack.support.errors import RegtrackError
from regtrack.support.progress import Progress

_SPARES = 4  # the next repro may want them


class Downloads:
    def __init__(self, home: Path, progress: Progress) -> None:
        self._folder = home / "work" / f"{os.getpid()}-wheels-{id(self):x}"
        self._progress = progress
        self._pool = ThreadPoolExecutor(2)
        self._ahead: dict[Wheel, tuple[Future[Path], threading.Event]] = {}

    def expect(self, wheels: Sequence[Wheel]) -> None:
        """Start on these, and give up on any others but the last few that are complete."""
        others = [wheel for wheel in self._ahead if wheel not in wheels]
        complete = [wheel for wheel in others if self._ahead[wheel][0].done()]
        for wheel in set(others) - set(complete[-_SPARES:]):
            future, stop = self._ahead.pop(wheel)
            stop.set()
            future.cancel()
            future.add_done_callback(lambda _, wheel=wheel: self._drop(wheel))  # type: ignore[misc]
        for wheel in wheels:
            if (
                wheel.remote
                and wheel not in self._ahead
                and not (self._folder / wheel.slot).exists()
            ):
                stop = threading.Event()
                future = self._pool.submit(
                    download, wheel, self._folder / wheel.slot, Progress(), stop
                )
                self._ahead[wheel] = future, stop

    def _drop(self, wheel: Wheel) -> None:
        shutil.rmtree(self._folder / wheel.slot, ignore_errors=True)

    def take(self, wheel: Wheel) -> Path:
        """A fresh copy of the wheel. The caller deletes it."""
        if wheel in self._ahead:
            future, _ = self._ahead[wheel]
            if not future.done():
                self._progress.say(f"Finishing the download of torch {wheel.version}")
            # A failure in the background decides nothing: the download below has the last word.
            with suppress(RegtrackError, CancelledError, OSError):
                path = future.result()
                del self._ahead[wheel]
                return path
            del self._ahead[wheel]
        return download(wheel, self._folder / "now", self._progress, threading.Event())

    def close(self) -> None:
        self.expect([])
        self._pool.shutdown()
        shutil.rmtree(self._folder, ignore_errors=True)
