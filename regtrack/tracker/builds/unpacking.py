"""Unpack a wheel of torch, linking to what other builds have already.

Most files of two wheels are the same, and to write one costs far more than to link it. uv still
gets the wheel's metadata, from which it checks the tags and makes the scripts.
"""

import os
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

_LARGE = 2**20


def _holds(path: str, entry: zipfile.ZipInfo, executable: bool) -> bool:
    """By its bytes as they are now, since it may have been edited through some environment."""
    about = os.lstat(path)
    if (about.st_size, bool(about.st_mode & 0o111)) != (entry.file_size, executable):
        return False
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_LARGE):
            checksum = zlib.crc32(block, checksum)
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
    mode = 0o777 if executable else 0o666
    with (
        archive.open(entry) as source,
        open(target, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as file,
    ):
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


def unpack(
    archive: zipfile.ZipFile, packages: Path, donors: Sequence[Path], for_large: zipfile.ZipFile
) -> None:
    """The wheel's packages, into a folder of their own. `donors` are site-packages.

    `for_large` is the same wheel. Where a read may wait, it is opened apart and holds up no other.
    """
    shutil.rmtree(packages, ignore_errors=True)
    packages.mkdir(parents=True, exist_ok=True)
    entries = sorted(_entries(archive, metadata=False), key=lambda entry: entry.header_offset)
    for parent in {os.path.dirname(entry.filename) for entry in entries}:
        (packages / parent).mkdir(parents=True, exist_ok=True)

    def place(source: zipfile.ZipFile, batch: list[zipfile.ZipInfo]) -> None:
        for entry in batch:
            _place(source, entry, packages, donors)

    # Threads only slow each other down on small files, so those go together.
    small = [entry for entry in entries if entry.file_size <= _LARGE]
    large = [[entry] for entry in entries if entry.file_size > _LARGE]
    with ThreadPoolExecutor(4) as threads:
        jobs = [threads.submit(place, archive, small)]
        jobs += [threads.submit(place, for_large, batch) for batch in large]
    for job in jobs:
        job.result()


def borrow_bytecode(packages: Path, donor: Path) -> None:
    """Link the donor's bytecode for every source file that the two trees share."""
    for parent, folders, names in os.walk(donor):
        if os.path.basename(parent) != "__pycache__":
            folders[:] = [name for name in folders if name != "include"]
            continue
        ours = os.path.join(packages, os.path.relpath(parent, donor))
        for name in names:
            source = name.partition(".")[0] + ".py"
            with suppress(OSError):
                if os.path.samefile(
                    *(os.path.join(os.path.dirname(p), source) for p in (parent, ours))
                ):
                    os.makedirs(ours, exist_ok=True)
                    os.link(os.path.join(parent, name), os.path.join(ours, name))
