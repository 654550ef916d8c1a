"""Download likely next builds in the background, while the link is not needed for another."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from regtrack.support.errors import RegtrackError
from regtrack.support.progress import Progress
from regtrack.support.scratch import scratch
from regtrack.tracker.builds.download import Downloaded, download
from regtrack.tracker.model.build import Wheel

_SPARES = 4  # the next repro may want them


class Downloads:
    """The wheels that are being fetched, now or ahead of need."""

    def __init__(self, home: Path, progress: Progress) -> None:
        self._home = home
        self._progress = progress
        self._resources = ExitStack()
        self._pool = ThreadPoolExecutor(1)  # in the order of need, each with the whole link
        self._ahead: dict[Wheel, tuple[Future[Downloaded], threading.Event]] = {}
        self._needed: Wheel | None = None
        self._in_line: set[Wheel] = set()

    @cached_property
    def _folder(self) -> Path:
        return self._resources.enter_context(scratch(self._home))

    def _pace(self, wheel: Wheel, stop: threading.Event) -> None:
        while self._needed not in (None, wheel) and not stop.wait(0.05):
            pass
        if stop.is_set():
            raise CancelledError

    def expect(self, wheels: Sequence[Wheel]) -> None:
        """Start on these, and give up on any others but the last few that are complete."""
        others = [wheel for wheel in self._ahead if wheel not in wheels]
        complete = [wheel for wheel in others if self._ahead[wheel][0].done()]
        for wheel in set(others) - set(complete[-_SPARES:]):
            future, stop = self._ahead.pop(wheel)
            stop.set()
            future.cancel()
            future.add_done_callback(partial(self._drop, wheel))
        for wheel in wheels:
            if (
                wheel.remote
                and wheel not in self._ahead
                and not (self._folder / wheel.slot).exists()
            ):
                stop = threading.Event()
                pace = partial(self._pace, wheel, stop)
                future = self._pool.submit(
                    download, wheel, self._folder / wheel.slot, Progress(), pace
                )
                self._ahead[wheel] = future, stop

    def so_far(self, wheel: Wheel) -> list[Path]:
        """Where a download of this wheel may be under way."""
        return [self._folder / name / wheel.filename for name in ("now", wheel.slot)]

    def _drop(self, wheel: Wheel, _: object) -> None:
        shutil.rmtree(self._folder / wheel.slot, ignore_errors=True)

    @contextmanager
    def in_line(self, wheel: Wheel) -> Iterator[None]:
        """Meanwhile `take` only waits for the expected download, and is cancelled if that fails."""
        self._in_line.add(wheel)
        try:
            yield
        finally:
            self._in_line.discard(wheel)

    def take(self, wheel: Wheel) -> Downloaded:
        """A fresh copy, which the caller deletes."""
        if wheel in self._in_line:
            return self._await(wheel)
        self._needed = wheel
        try:
            if wheel in self._ahead and not (future := self._ahead[wheel][0]).cancel():
                if not future.done():
                    self._progress.say(f"Finishing the download of torch {wheel.version}")
                # A failure in the background decides nothing: the download below has the last word.
                with suppress(CancelledError):
                    return self._await(wheel)
            self._ahead.pop(wheel, None)
            return download(wheel, self._folder / "now", self._progress, lambda: None)
        finally:
            self._needed = None

    def _await(self, wheel: Wheel) -> Downloaded:
        try:
            future, _ = self._ahead[wheel]
            downloaded = future.result()
            del self._ahead[wheel]
        except (KeyError, RegtrackError, OSError) as error:
            raise CancelledError from error
        return downloaded

    def close(self) -> None:
        self.expect([])
        self._pool.shutdown()
        self._resources.close()
