"""A frame of a traceback, and whose code it is."""

import re
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import msgspec

# Inductor names the modules that it generates by a hash, wherever its cache is.
_GENERATED = re.compile(r"/[a-z2-7]{2}/c[a-z2-7]{51}\.py$")
_INSTALLED = re.compile(r".*/(?:[\w-]+-packages|lib/python[\d.]+t?|layers/\w+)/")


class Owner(StrEnum):
    """Whose a file is. A traceback is stored with one of these letters for each frame."""

    USER = "u"
    TORCH = "t"
    GENERATED = "g"
    LIBRARY = "l"


class Frame(NamedTuple):
    """One frame. `file` is relative to where it is installed, as in torch/_dynamo/exc.py."""

    owner: Owner
    file: str
    line: int
    function: str

    @classmethod
    def of(cls, owner: Owner, path: str, line: int, function: str) -> "Frame":
        if owner is Owner.TORCH:
            path = "torch/" + path.rpartition("/torch/")[2]
        elif owner is Owner.LIBRARY:
            path = _INSTALLED.sub("", path)
        return cls(owner, path, line, function)


@dataclass(frozen=True)
class Places:
    """Where a trial's code lay, as its worker found it. Each folder ends in a slash."""

    torch: tuple[str, ...]
    installed: tuple[str, ...]  # all that is not the user's
    script: str

    def owner(self, path: str) -> Owner:
        if path == self.script:
            return Owner.USER
        if path.startswith(self.torch):
            return Owner.TORCH
        if _GENERATED.search(path):
            return Owner.GENERATED
        if path.startswith((*self.installed, "<")):
            return Owner.LIBRARY
        return Owner.USER


def guessed_owner(path: str) -> Owner:
    """For a traceback that no worker has labelled: an old trial's, or that of a marked test."""
    if re.search(r"(-packages|/overlays/\w+|/pytorch|^)/?torch/|/torch/(_\w+|fx|nn|export)/", path):
        return Owner.TORCH
    if _GENERATED.search(path):
        return Owner.GENERATED
    return Owner.LIBRARY if _INSTALLED.match(path) or path.startswith("<") else Owner.USER


class Stack(msgspec.Struct, frozen=True, omit_defaults=True):
    """Frames as they are stored: each a file, a line and a function, the innermost last."""

    frames: tuple[tuple[str, int, str], ...] = ()
    owners: str = ""

    def labelled(self, places: Places) -> "Stack":
        return Stack(self.frames, "".join(places.owner(path) for path, _, _ in self.frames))

    @property
    def whole(self) -> list[Frame]:
        """With their whole paths."""
        owners = [*map(Owner, self.owners)] or [guessed_owner(path) for path, _, _ in self.frames]
        return [Frame(owner, *each) for owner, each in zip(owners, self.frames, strict=True)]
