"""A real wheel repacked into nightlies whose main native library differs every night."""

import base64
import hashlib
import zipfile
import zlib
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from tests.support.wheels import Repacker, make_wheel, real_wheel

MODULE = "torch/nn/functional.py"
LIBRARY = "torch/lib/libtorch_cpu.so"
# Python for the planted code: the day that the library was built, from its last bytes.
NATIVE_DAY = (
    "int((lambda f: (f.seek(-4, 2), f.read())[1])"
    "(open(torch.__path__[0] + '/lib/libtorch_cpu.so', 'rb')))"
)


def version(day: int) -> str:
    return f"2.14.0.dev{date(2026, 5, 31) + timedelta(day):%Y%m%d}+cpu"


class _Library:
    """Compressed once. Each night adds a last block to the stream, which the loader ignores."""

    def __init__(self, data: bytes) -> None:
        self._packer = zlib.compressobj(wbits=-15)
        self._size = len(data)
        self._start = self._packer.compress(data) + self._packer.flush(zlib.Z_FULL_FLUSH)
        self._crc = zlib.crc32(data)
        self._hash = hashlib.sha256(data)

    def record(self, tail: bytes) -> bytes:
        digest = self._hash.copy()
        digest.update(tail)
        text = base64.urlsafe_b64encode(digest.digest()).rstrip(b"=").decode()
        return f"{LIBRARY},sha256={text},{self._size + len(tail)}\n".encode()

    def add_to(self, wheel: Path, tail: bytes) -> None:
        packer = self._packer.copy()
        entry = zipfile.ZipInfo(LIBRARY)
        end = packer.compress(tail) + packer.flush()
        entry.compress_type = zipfile.ZIP_DEFLATED
        entry.CRC = zlib.crc32(tail, self._crc)
        entry.file_size = self._size + len(tail)
        entry.compress_size = len(self._start) + len(end)
        archive: Any
        with zipfile.ZipFile(wheel, "a") as archive:
            archive.writestr("torch/lib/day.txt", tail)
            entry.header_offset = archive.fp.tell()
            archive.fp.writelines([entry.FileHeader(), self._start, end])
            archive.filelist.append(entry)
            archive.start_dir = archive.fp.tell()


def publish(
    index: Any, folder: Path, days: Iterable[int], planted: Callable[[int], str]
) -> dict[int, Path]:
    """`planted` gives the code that ends a day's `torch.nn.functional`. Day 0 is Triton."""
    repacker = Repacker(real_wheel(), folder, [MODULE, LIBRARY])
    originals = repacker.originals
    library = _Library(originals.pop(LIBRARY))
    stock = originals[MODULE].decode()
    record, metadata = (
        next(name for name in originals if name.endswith(f"info/{last}"))
        for last in ("RECORD", "METADATA")
    )
    pin = b"Requires-Dist: triton==3.8.0+git1234abcd\nRequires-Dist:"
    originals[metadata] = originals[metadata].replace(b"Requires-Dist:", pin, 1)
    lines = originals[record].splitlines(keepends=True)
    others = b"".join(line for line in lines if not line.startswith(f"{LIBRARY},".encode()))
    wheels = {0: make_wheel(folder, "triton", "3.8.0+git1234abcd", {"triton_stand_in.py": ""})}
    for day in days:
        tail = b"%04d" % day
        originals[record] = others + library.record(tail)
        wheels[day] = repacker.repack(folder, version(day), {MODULE: stock + planted(day)})
        library.add_to(wheels[day], tail)
    for wheel in wheels.values():
        index.add(wheel.name, wheel)
    return wheels
