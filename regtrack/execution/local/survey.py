"""What lies around a script: the folders that it may read, and the links that lead elsewhere."""

import os
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from regtrack.worker.process.copying import is_tooling
from regtrack.worker.process.view import is_within

_MAX_FOLDERS = 2000
_MAX_ENTRIES = 100_000
_MAX_LINKS = 200
_PARENTS = 2  # a script in src/ or scripts/ reaches its project's folders through these


@dataclass
class Survey:
    """The folders below a script's own, and the links among them that would lead out of a view."""

    folders: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    complete: bool = True  # false when there was more than the limits allow


def _entries(folder: str) -> Iterable[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from entries


def _leads_out(link: str, target: str) -> bool:
    """A relative link stays in a view, unless it passes through another link."""
    text = os.readlink(link)
    lexical = os.path.normpath(os.path.join(os.path.dirname(link), text))
    return os.path.isabs(text) or lexical != target


def _links_above(folder: str) -> dict[str, str]:
    links = {}
    for _ in range(_PARENTS):
        folder = os.path.dirname(folder)
        for entry in _entries(folder):
            if entry.is_symlink():
                target = os.path.realpath(entry.path)
                if not is_within(target, folder):
                    links[entry.path] = target
    return links


def survey(folder: str, named: Sequence[str], ours: list[str]) -> Survey:
    """Hidden folders are left out, unless they are among the paths that the script has `named`."""
    found = Survey(links=_links_above(folder))
    pending = deque([folder, *filter(os.path.isdir, named)])
    seen = set(pending)
    count = 0
    while pending:
        found.folders.append(current := pending.popleft())
        for entry in _entries(current):
            count += 1
            if count > _MAX_ENTRIES or len(seen) > _MAX_FOLDERS or len(found.links) > _MAX_LINKS:
                return Survey(found.folders, complete=False)
            path = entry.path
            if entry.is_symlink():
                path = os.path.realpath(path)
                if _leads_out(entry.path, path):
                    found.links[entry.path] = path
                if os.path.isfile(path) and os.path.dirname(path) not in found.folders:
                    found.folders.append(os.path.dirname(path))
                inside = os.path.isdir(path) and not is_within(folder, path)
            else:
                inside = entry.is_dir() and not entry.name.startswith(".")
            if inside and path not in seen and not is_tooling(path, ours):
                seen.add(path)
                pending.append(path)
    return found
