"""A view made of copies, for a machine that allows no overlay.

What is too large to copy is linked, and the caller must then forbid writing through the links.
"""

from __future__ import annotations

import contextlib
import os
import shutil
from typing import Iterator, NamedTuple

from ..protocol import ViewPlan

MAX_BYTES = 2**30
MAX_FILES = 5000
_NEVER_INPUT = (".git", "__pycache__", "node_modules", "torch_compile_debug")


class Size(NamedTuple):
    """How much there is to copy."""

    bytes: int = 0
    files: int = 0

    def plus(self, other: Size) -> Size:
        return Size(self.bytes + other.bytes, self.files + other.files)

    @property
    def fits(self) -> bool:
        return self.bytes <= MAX_BYTES and self.files <= MAX_FILES


def is_tooling(path: str, ours: list[str]) -> bool:
    """Whether a folder belongs to a tool, and so holds nothing that a script works on."""
    named = os.path.basename(path) in _NEVER_INPUT
    return named or path in ours or os.path.exists(f"{path}/pyvenv.cfg")


def _entries(folder: str, ours: list[str]) -> list[str]:
    with contextlib.suppress(OSError):
        paths = [os.path.join(folder, name) for name in os.listdir(folder)]
        return [path for path in paths if not is_tooling(path, ours)]
    return []


def _walk(path: str, ours: list[str], above: tuple[str, ...] = ()) -> Iterator[str]:
    """A path and all below it, through links, but never round in a circle."""
    real = os.path.realpath(path)
    if real not in above:
        yield path
        for entry in _entries(path, ours):
            yield from _walk(entry, ours, (*above, real))


def _size(path: str, ours: list[str]) -> Size:
    """Counting stops once it is too large."""
    size = Size()
    for each in _walk(path, ours):
        size = size.plus(Size(os.path.getsize(each) if os.path.isfile(each) else 0, 1))
        if not size.fits:
            break
    return size


def divide(plan: ViewPlan) -> tuple[list[str], list[str]]:
    """What will be copied, and what is too large for that. The smallest go first."""
    beside = [path for path in plan["named"] if os.path.exists(path)]
    paths = [*_entries(plan["folder"], plan["ours"]), *beside]
    copied = []
    too_large = []
    total = Size()
    for size, path in sorted((_size(path, plan["ours"]), path) for path in paths):
        if total.plus(size).fits:
            total = total.plus(size)
            copied.append(path)
        else:
            too_large.append(path)
    return copied, too_large


def copy_into(plan: ViewPlan) -> list[str]:
    """Fill the view. Returns the paths that it could only link."""
    root = plan["root"]
    os.makedirs(root + plan["folder"], exist_ok=True)
    copied, too_large = divide(plan)
    for top in copied:
        os.makedirs(root + os.path.dirname(top), exist_ok=True)
        for path in _walk(top, plan["ours"]):
            if os.path.isdir(path):
                os.makedirs(root + path, exist_ok=True)
            elif os.path.isfile(path) and os.access(path, os.R_OK):
                shutil.copy2(path, root + path)
    # Last, so that nothing above is copied through a link.
    for path in sorted(too_large, reverse=True):
        if not os.path.lexists(root + path):
            os.makedirs(root + os.path.dirname(path), exist_ok=True)
            os.symlink(path, root + path)
    return too_large
