"""The one rule for files that a user asks for: replace only what regtrack wrote, and unchanged."""

import hashlib
import itertools
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from regtrack.support.errors import InputError
from regtrack.support.files import digest, file_digest, write_whole


@dataclass(frozen=True)
class Output:
    """A place for one result, such as an export or a reduced script."""

    path: Path
    kind: str  # a result of one kind never takes the place of another
    records: Path  # the folder that remembers what was written where

    @property
    def _record(self) -> Path:
        return self.records / digest(os.path.realpath(self.path))

    @property
    def is_free(self) -> bool:
        """Whether writing here would lose nothing of the user's."""
        if not self.path.exists():
            return True
        if not self.path.is_file():
            return False
        if self.path.stat().st_size == 0:  # as mktemp leaves it
            return True
        written = self._record.read_text().split("\n") if self._record.exists() else []
        return f"{self.kind} {file_digest(self.path)}" in written

    def require_free(self) -> None:
        if not self.is_free:
            cause = (
                f"{self.path} exists already, and is not an unchanged {self.kind} of regtrack's."
            )
            raise InputError(cause, "It was left untouched. Choose another name, or delete it.")

    def write(self, text: str) -> None:
        self.require_free()
        data = text.encode(errors="replace")
        entry = f"{self.kind} {hashlib.sha256(data).hexdigest()}"
        earlier = self._record.read_text().split("\n")[-1:] if self._record.exists() else []
        # Both versions are on record meanwhile, so that a crash cannot make either a stranger.
        write_whole(self._record, "\n".join([*earlier, entry]).encode())
        write_whole(self.path.resolve(), data)
        write_whole(self._record, entry.encode())


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    for number in itertools.count(2):
        yield path.with_stem(f"{path.stem}_{number}")


@dataclass(frozen=True)
class Outputs:
    """Hands out places for results. `inputs` are files that the command reads, and must keep."""

    records: Path

    def at(self, path: Path, kind: str) -> Output:
        return Output(path, kind, self.records)

    def named(self, path: Path, kind: str, inputs: Collection[Path] = ()) -> Output:
        """The place that the user chose. It is refused now, and not after the work is done."""
        if path.resolve() in inputs:
            raise InputError(f"{path} is this command's input.", "Choose another name.")
        output = self.at(path, kind)
        output.require_free()
        return output

    def near(self, path: Path, kind: str, inputs: Collection[Path] = ()) -> Output:
        """A place that regtrack chooses: this one, or else the first free NAME_2, NAME_3..."""
        places = (self.at(each, kind) for each in _numbered(path))
        return next(each for each in places if each.is_free and each.path.resolve() not in inputs)

    def unused(self, path: Path, kind: str) -> Output:
        """The same, for a result that should not replace an earlier one either."""
        return self.at(next(each for each in _numbered(path) if not os.path.lexists(each)), kind)


class Written(msgspec.Struct):
    """A file that a command made."""

    file: str
