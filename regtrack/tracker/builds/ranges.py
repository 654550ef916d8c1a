"""Reading parts of a wheel without downloading it, by single, explicit ranges."""

import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import requests

from regtrack.support import web
from regtrack.tracker.model.build import Wheel

DAMAGED: tuple[type[Exception], ...] = (  # what zipfile raises
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,
)
_AHEAD = 2**16
_GAP = 2**18
Source = Callable[[int, int], bytes]  # the bytes from one offset up to another


class NoRangesError(Exception):
    """The server, or the wheel, does not allow it."""


class _Remote(io.RawIOBase):
    """A file on a server, made to look like a local one that can be sought in."""

    def __init__(self, session: requests.Session, url: str) -> None:
        self._session = session
        self._url = url
        with web.outages(url):
            head = session.head(url, timeout=web.TIMEOUT, allow_redirects=True)
        self.size = web.content_length(head) if head.ok else 0
        self._position = 0
        self._parts: list[tuple[int, bytes]] = []
        self.elsewhere: Source | None = None  # gives what was not fetched, in the server's place

    def fetch(self, start: int, end: int) -> None:
        end = min(end, self.size)
        headers = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        with (
            web.outages(self._url),
            self._session.get(self._url, headers=headers, stream=True, timeout=web.TIMEOUT) as got,
        ):
            if got.status_code != 206 or len(got.content) != end - start:
                raise NoRangesError
            self._parts.append((start, got.content))

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self.size)[whence], 0)
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self.size if size < 0 else min(start + size, self.size)
        if end <= start:
            return b""
        if not any(at <= start and end <= at + len(data) for at, data in self._parts):
            if self.elsewhere:
                self._position = end
                return self.elsewhere(start, end)
            self.fetch(max(min(start, self.size - _AHEAD), 0), max(end, start + _AHEAD))
        at, data = next(p for p in self._parts if p[0] <= start and end <= p[0] + len(p[1]))
        self._position = end
        return data[start - at : end - at]


@contextmanager
def opened(wheel: Wheel) -> Iterator[zipfile.ZipFile]:
    try:
        with web.new_session() as session:
            file = _Remote(session, web.reachable(wheel.url)) if wheel.remote else wheel.url
            with zipfile.ZipFile(file) as archive:
                yield archive
    except DAMAGED as error:
        raise NoRangesError from error


def read_many(archive: zipfile.ZipFile, entries: Sequence[zipfile.ZipInfo]) -> dict[str, bytes]:
    """Entries that lie near each other come in one request."""
    spans: list[list[int]] = []
    for entry in sorted(entries, key=lambda entry: entry.header_offset):
        start = entry.header_offset
        end = start + entry.compress_size + len(entry.filename) + 1024  # with its local header
        if spans and start - spans[-1][1] < _GAP:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    if isinstance(remote := archive.fp, _Remote):
        for start, end in spans:
            remote.fetch(start, end)
    return {entry.filename: archive.read(entry) for entry in entries}


def read_the_rest_from(archive: zipfile.ZipFile, source: Source) -> None:
    """From here on the server is asked no more."""
    assert isinstance(archive.fp, _Remote)
    archive.fp.elsewhere = source
