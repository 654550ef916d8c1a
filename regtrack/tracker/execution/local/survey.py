"""The folders around a script in which it may read, links included."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from regtrack.worker.process.copying import is_tooling
from regtrack.worker.process.view import is_within

_MAX_FOLDERS = 2000
_MAX_ENTRIES = 100_000


@dataclass
class Survey:
    """The folders below a script's own, and those that its links lead to."""

    folders: list[str] = field(default_factory=list)
    linked: list[str] = field(default_factory=list)
    complete: bool = True  # false when there was more than the limits allow


def _entries(folder: str) -> Iterable[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def survey(folder: str, named: Sequence[str], ours: list[str]) -> Survey:
    """Hidden folders are left out, unless they are among the paths that the script has `named`."""
    found = Survey()
    pending = deque([folder, *filter(os.path.isdir, named)])
    seen = set(pending)
    count = 0
    while pending:
        found.folders.append(current := pending.popleft())
        for entry in _entries(current):
            count += 1
            if count > _MAX_ENTRIES or len(seen) > _MAX_FOLDERS:
                found.complete = False
                return found
            path = entry.path
            if entry.is_symlink():
                path = os.path.realpath(path)
                place = path if os.path.isdir(path) else os.path.dirname(path)
                if place not in found.linked:
                    found.linked.append(place)
                if os.path.isfile(path) and place not in found.folders:
                    found.folders.append(place)
                inside = os.path.isdir(path) and not is_within(folder, path)
            else:
                inside = entry.is_dir() and not entry.name.startswith(".")
            if inside and path not in seen and not is_tooling(path, ours):
                seen.add(path)
                pending.append(path)
    return found
