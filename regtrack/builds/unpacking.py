"""Unpack a wheel of torch, linking to what other builds have already.

Most files of two wheels are the same, and to write one costs far more than to link it. uv still
gets the wheel's metadata, from which it checks the tags and makes the scripts.
"""

import os
import shutil
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from zlib_ng import zlib_ng

_LARGE = 2**20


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
    target, executable = f"{folder}/{entry.filename}", bool(entry.external_attr >> 16 & 0o111)
    for donor in donors:
        with suppress(OSError):  # a file that cannot be linked is just written
            if _holds(theirs := f"{donor}/{entry.filename}", entry, executable):
                return os.link(theirs, target)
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


def emptied(wheel: Path, folder: Path) -> Path:
    """A wheel of all but its packages."""
    folder.mkdir(parents=True)
    with zipfile.ZipFile(wheel) as archive, zipfile.ZipFile(folder / wheel.name, "w") as small:
        for entry in _entries(archive, metadata=True):
            small.writestr(entry.filename, archive.read(entry))
    return folder / wheel.name


def unpack(wheel: Path, packages: Path, donors: Sequence[Path]) -> None:
    """Its packages, into a new folder. `donors` are site-packages."""
    packages.mkdir(parents=True)
    with zipfile.ZipFile(wheel) as archive:
        entries = _entries(archive, metadata=False)
        for parent in {os.path.dirname(entry.filename) for entry in entries}:
            (packages / parent).mkdir(parents=True, exist_ok=True)

        def place(batch: list[zipfile.ZipInfo]) -> None:
            for entry in batch:
                _place(archive, entry, packages, donors)

        # Threads only slow each other down on small files, so those go together.
        entries.sort(key=lambda entry: -entry.file_size)
        large = [[entry] for entry in entries if entry.file_size > _LARGE]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as threads:
            list(threads.map(place, [entries[len(large) :], *large]))
