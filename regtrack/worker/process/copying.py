"""A view made of copies, for a machine that allows no overlay.

What is too large to copy is linked, and the caller must then forbid writing through the links.
"""

from __future__ import annotations

import collections
import contextlib
import os
import shutil
from typing import Iterator, Mapping, NamedTuple

from ..protocol import ViewPlan

MAX_BYTES = 2**30
MAX_FILES = 5000
CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "TORCH_HOME")  # they name folders of downloads
_MAX_MIRRORED = 2000  # entries of one cache; what lies deeper is linked whole, and so read-only
_OF_INSTALLERS = ("pip", "uv", "pypoetry", "conda")  # large caches that no script downloads into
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


def _leads_to_grant(plan: ViewPlan, path: str) -> bool:
    """Whether a path lies in a folder of --allow-write that does not hold the script too."""
    real = os.path.realpath(path) + "/"
    apart = (f for f in plan["granted"] if not (plan["folder"] + "/").startswith(f + "/"))
    return any(real.startswith(folder + "/") for folder in apart)


def divide(plan: ViewPlan) -> tuple[list[str], list[str]]:
    """What will be copied, and what is too large for that. The smallest go first."""
    beside = [path for path in plan["named"] if os.path.exists(path)]
    paths = [*_entries(plan["folder"], plan["ours"]), *beside]
    skipped = [*plan["ours"], *plan["granted"]]
    sized = [(_size(path, skipped), path) for path in paths if not _leads_to_grant(plan, path)]
    copied = []
    too_large = []
    total = Size()
    for size, path in sorted(sized):
        if total.plus(size).fits:
            total = total.plus(size)
            copied.append(path)
        else:
            too_large.append(path)
    return copied, too_large


def copy_into(plan: ViewPlan) -> None:
    """Fill the view."""
    root = plan["root"]
    os.makedirs(root + plan["folder"], exist_ok=True)
    copied, too_large = divide(plan)
    if too_large and plan["guard"] == "none":
        raise OSError(f"{too_large[0]} is too large to copy")
    for top in copied:
        os.makedirs(root + os.path.dirname(top), exist_ok=True)
        for path in _walk(top, [*plan["ours"], *plan["granted"]]):
            if os.path.isdir(path):
                os.makedirs(root + path, exist_ok=True)
            elif os.path.isfile(path) and os.access(path, os.R_OK):
                shutil.copy2(path, root + path)
    near = [*_entries(plan["folder"], plan["ours"]), *plan["granted"]]
    granted = [path for path in near if _leads_to_grant(plan, path)]
    # Last, so that nothing above is copied through a link.
    for path in sorted([*too_large, *granted], reverse=True):
        if not os.path.lexists(root + path):
            os.makedirs(root + os.path.dirname(path), exist_ok=True)
            os.symlink(path, root + path)


def _link_entries(plan: ViewPlan, folder: str, mirror: str) -> list[tuple[str, str]]:
    """Make `mirror` a folder of links to what `folder` holds. Returns the links to folders."""
    if os.path.islink(mirror):
        os.unlink(mirror)
    os.makedirs(mirror, exist_ok=True)
    inner = []
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            path = os.path.join(folder, name)
            link = os.path.join(mirror, name)
            if name.endswith(".lock") or os.path.lexists(link):  # a lock is opened for writing
                continue
            os.symlink(path, link)
            if os.path.isdir(path) and not _leads_to_grant(plan, path):
                inner.append((path, link))
    return inner


def _mirror_cache(plan: ViewPlan, cache: str, mirror: str) -> None:
    """Folders that take new downloads, with links to the old ones. The outermost come first."""
    pending = collections.deque([(cache, mirror)])
    made = 0
    while pending and made < _MAX_MIRRORED:
        folder, place = pending.popleft()
        if not is_tooling(folder, plan["ours"]) and os.path.basename(folder) not in _OF_INSTALLERS:
            pending += _link_entries(plan, folder, place)
            made += len(os.listdir(place))


def own_home(plan: ViewPlan, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that give the trial a home where it reads the user's files and adds its own."""
    places = os.path.join(os.path.dirname(plan["root"]), "home")
    home = env.get("HOME", "")
    moved = {}
    if home and not _leads_to_grant(plan, home):
        moved["HOME"] = f"{places}/HOME"
        _link_entries(plan, home, moved["HOME"])
        if not _leads_to_grant(plan, f"{home}/.cache"):
            _mirror_cache(plan, f"{home}/.cache", f"{places}/HOME/.cache")
    for name in CACHE_VARIABLES:
        if env.get(name) and not _leads_to_grant(plan, env[name]):
            moved[name] = f"{places}/{name}"
            _mirror_cache(plan, env[name], moved[name])
    return moved
