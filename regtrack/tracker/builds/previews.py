"""Another wheel's Python files, fetched by ranges and laid over an installed build's binaries."""

import zipfile
import zlib
from functools import cached_property
from pathlib import Path

import msgspec

from regtrack.support.errors import OutageError
from regtrack.tracker.builds import ranges
from regtrack.tracker.builds.overlay import overlaid
from regtrack.tracker.model.build import Build, Wheel
from regtrack.tracker.model.sourcetree import can_overlay

_SOURCE = (".py", ".jinja")


def _sources(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return [
        e for e in archive.infolist() if can_overlay(e.filename) and e.filename.endswith(_SOURCE)
    ]


class Previews:
    """Makes previews: other wheels' Python files over the binaries of `base`."""

    def __init__(self, base: Build) -> None:
        self._base = base

    @staticmethod
    def pay(wheel: Wheel) -> bool:
        """Whether its server has ranges, and its Python is only a small part of it."""
        try:
            with ranges.opened(wheel) as archive:
                python, whole = (
                    sum(e.compress_size for e in part)
                    for part in (_sources(archive), archive.infolist())
                )
        except (ranges.NoRangesError, OutageError):
            return False
        return python < whole / 4

    @cached_property
    def _checksums(self) -> dict[str, int]:
        root: Path = self._base.torch_folder.parent
        files = (path for suffix in _SOURCE for path in self._base.torch_folder.rglob(f"*{suffix}"))
        named = {str(path.relative_to(root)): path for path in files}
        return {
            name: zlib.crc32(path.read_bytes()) for name, path in named.items() if can_overlay(name)
        }

    def of(self, wheel: Wheel) -> Build:
        """Only the files whose checksums differ are fetched. The caller discards it."""
        with ranges.opened(wheel) as archive:
            theirs = {entry.filename: entry for entry in _sources(archive)}
            wanted = [e for name, e in theirs.items() if self._checksums.get(name) != e.CRC]
            changes = dict.fromkeys(self._checksums.keys() - theirs.keys()) | ranges.read_many(
                archive, wanted
            )
        build = overlaid(self._base, changes, f"the Python of {wheel.version}", rough=True)
        return msgspec.structs.replace(
            build, facts=msgspec.structs.replace(build.facts, version=wheel.version)
        )
