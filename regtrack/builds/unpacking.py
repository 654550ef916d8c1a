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
        shutil.copyfileobj(source, file, _LARGE)


def unpack(wheel: Path, folder: Path, donors: Sequence[Path]) -> tuple[Path, Path]:
    """Returns a folder of its packages, and a wheel of the rest. `donors` are site-packages."""
    packages, rest = folder / "packages", folder / wheel.name
    packages.mkdir(parents=True)
    with zipfile.ZipFile(wheel) as archive, zipfile.ZipFile(rest, "w") as small:
        entries = []
        for name, entry in {e.filename: e for e in archive.infolist() if not e.is_dir()}.items():
            if name.startswith("/") or ".." in name.split("/"):
                raise zipfile.BadZipFile(f"it would write outside its folder, to {name}")
            if name.partition("/")[0].endswith((".dist-info", ".data")):
                small.writestr(name, archive.read(entry))
            else:
                entries.append(entry)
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
    return packages, rest
