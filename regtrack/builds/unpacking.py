"""Unpack a wheel of torch, linking to what other builds have already.

Most files of two wheels are the same, and to write one costs far more than to link it. uv still
gets the wheel's metadata, from which it checks the tags and makes the scripts.
"""

import os
import shutil
import zipfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from zlib_ng import zlib_ng

from regtrack.builds import ranges
from regtrack.builds.arrival import Arrival, Following
from regtrack.model.build import Wheel

_LARGE = 2**20
_WORTH_FOLLOWING = 4 * 2**20
_PLENTY = 8 * 2**30  # on a fuller disk, nothing is written before the space is checked


def _holds(path: str, entry: zipfile.ZipInfo, executable: bool) -> bool:
    """By its bytes as they are now, since it may have been edited through some environment."""
    about = os.lstat(path)
    if (about.st_size, bool(about.st_mode & 0o111)) != (entry.file_size, executable):
        return False
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_LARGE):
            checksum = zlib_ng.crc32(block, checksum)
    return checksum == entry.CRC


def _place(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, folder: Path, donors: Sequence[Path]
) -> None:
    target = f"{folder}/{entry.filename}"
    executable = bool(entry.external_attr >> 16 & 0o111)
    for donor in donors:
        with suppress(OSError):  # a file that cannot be linked is just written
            if _holds(theirs := f"{donor}/{entry.filename}", entry, executable):
                return os.link(theirs, target)
    if isinstance(archive.fp, Following):  # to wait in a read would hold up the other threads
        archive.fp.wait(entry.header_offset + min(entry.compress_size, _LARGE))
    mode = 0o777 if executable else 0o666
    with (
        archive.open(entry) as source,
        open(target, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file,
    ):
        if entry.compress_type == zipfile.ZIP_DEFLATED:  # twice as fast, and still checked
            vars(source)["_decompressor"] = zlib_ng.decompressobj(-zlib_ng.MAX_WBITS)
        shutil.copyfileobj(source, file, _LARGE)


def _entries(archive: zipfile.ZipFile, *, metadata: bool) -> list[zipfile.ZipInfo]:
    files = {entry.filename: entry for entry in archive.infolist() if not entry.is_dir()}
    for name in files:
        if name.startswith("/") or ".." in name.split("/"):
            raise zipfile.BadZipFile(f"it would write outside its folder, to {name}")
    return [
        entry
        for name, entry in files.items()
        if name.partition("/")[0].endswith((".dist-info", ".data")) == metadata
    ]


def emptied(archive: zipfile.ZipFile, target: Path) -> Path:
    """A wheel of all but its packages."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w") as small:
        for entry in _entries(archive, metadata=True):
            small.writestr(entry.filename, archive.read(entry))
    return target


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(entry.file_size for entry in archive.infolist())


def _unpack(archive: zipfile.ZipFile, packages: Path, donors: Sequence[Path]) -> None:
    shutil.rmtree(packages, ignore_errors=True)
    packages.mkdir(parents=True, exist_ok=True)
    entries = sorted(_entries(archive, metadata=False), key=lambda entry: entry.header_offset)
    for parent in {os.path.dirname(entry.filename) for entry in entries}:
        (packages / parent).mkdir(parents=True, exist_ok=True)

    def place(batch: list[zipfile.ZipInfo]) -> None:
        for entry in batch:
            _place(archive, entry, packages, donors)

    # Threads only slow each other down on small files, so those go together.
    small = [entry for entry in entries if entry.file_size <= _LARGE]
    large = [[entry] for entry in entries if entry.file_size > _LARGE]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(place, [small, *large]))


def _listing(archive: zipfile.ZipFile) -> list[tuple[object, ...]]:
    return [(e.filename, e.header_offset, e.CRC, e.external_attr) for e in archive.infolist()]


class Unpacking:
    """Of a wheel's packages, into a folder of their own. `donors` are site-packages.

    It starts during the download if the server will send the wheel's listing ahead. That work is
    kept only if it met no fault, and the whole wheel has the same listing.
    """

    def __init__(self, wheel: Wheel, packages: Path, donors: Sequence[Path]) -> None:
        self._wheel = wheel
        self._packages = packages
        self._donors = donors
        self._arrival = Arrival()
        self._thread = ThreadPoolExecutor(1)
        self._early: Future[list[tuple[object, ...]] | None] | None = None

    def _follow(self, path: Path) -> list[tuple[object, ...]] | None:
        if not self._arrival.wait(path, _WORTH_FOLLOWING):
            return None
        with ranges.opened(self._wheel) as archive, Following(path, self._arrival) as file:
            if shutil.disk_usage(path.parent).free < 2 * unpacked_size(archive) + _PLENTY:
                return None
            archive.fp = file
            _unpack(archive, self._packages, self._donors)
            return _listing(archive)

    def start(self, path: Path) -> None:
        if self._wheel.remote and not self._early:
            self._early = self._thread.submit(self._follow, path)

    def downloaded(self) -> None:
        self._arrival.end()

    def finish(self, archive: zipfile.ZipFile) -> None:
        if not self._early or self._early.exception() or self._early.result() != _listing(archive):
            _unpack(archive, self._packages, self._donors)

    def close(self) -> None:
        self._arrival.end(abandon=True)
        self._thread.shutdown()
