"""What a BUILD argument means."""

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from packaging.version import Version

from regtrack.support.errors import InputError
from regtrack.support.text import require_utf8

_VERSION = re.compile(
    r"v?\d\.\d{1,3}(\.\d{1,3})?(\.dev\d{8}|rc\d{1,3})?(\+[a-z0-9]{1,40}(\.[a-z0-9]{1,40})*)?", re.A
)
FORMS = (
    "A build is 2.12.1, 2.12, 2026-06-12, 2.14.0.dev20260612+cpu, 2.17rc, nightly, stable,"
    " or the path of an interpreter, environment or wheel."
)


@dataclass(frozen=True)
class Release:
    """A name such as 2.12.1, 2.12 or stable."""

    version: Version | None  # None is the newest; two numbers are that minor's last patch
    candidate: bool = False  # a release candidate


@dataclass(frozen=True)
class Nightly:
    """A name such as 2026-06-12 or nightly."""

    day: date | None  # None is the newest
    version: Version | None = None


@dataclass(frozen=True)
class Span:
    """A name such as 2.10..2.16, for all builds from one to another."""

    first: "Release | Nightly"
    last: "Release | Nightly"


Name = Release | Nightly | Path


def day_of(version: Version) -> date | None:
    """The date of a nightly; None for anything else."""
    digits = str(version.dev)
    try:
        return date.fromisoformat(digits) if len(digits) == 8 else None
    except ValueError:
        return None


def order(text: str) -> Version:
    """The sort key of a version string. Source builds may have any string at all."""
    try:
        return Version(text)
    except ValueError:
        return Version("0")


def minor(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def parse_name(text: str) -> Name:
    word = re.sub(r"^(torch(==|-)|nightly-|dev)(?=\d)", "", text.strip().lower())
    if word in ("nightly", "stable"):
        return Nightly(None) if word == "nightly" else Release(None)
    if word == "rc" or (coming := re.fullmatch(r"v?([0-9]\.[0-9]{1,3}(\.[0-9]{1,3})?)-?rc", word)):
        return Release(None if word == "rc" or not coming else Version(coming[1]), candidate=True)
    found = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", word, re.A)
    if found:
        try:
            return Nightly(date(*(int(part) for part in found.groups() if part)))
        except ValueError as error:
            raise InputError(f"{text!r} is not a date: {error}.", "Write YYYY-MM-DD.") from error
    if _VERSION.fullmatch(word):
        version = Version(word)
        if version.dev is None:
            return Release(version, candidate=version.pre is not None)
        if day := day_of(version):
            return Nightly(day, version)
    if text.strip() and os.path.exists(path := os.path.expanduser(text)):
        require_utf8(path, "The path")
        return Path(path).absolute()
    raise InputError(f"{text!r} is neither a build's name nor an existing path.", FORMS)


def parse_selection(text: str) -> Name | Span:
    """A name, or a range such as 2.10..2.16."""
    first, dots, last = text.partition("..")
    if not dots or not first or first.endswith("/"):
        return parse_name(text)
    ends = parse_name(first), parse_name(last or ("stable" if "." in first[:2] else "nightly"))
    if isinstance(ends[0], Path) or isinstance(ends[1], Path) or type(ends[0]) is not type(ends[1]):
        tip = "Write 2.10..2.16 or 2026-06-01..2026-06-12, or give --torch more than once."
        raise InputError(f"The range {text!r} must join two releases or two nightlies.", tip)
    return Span(ends[0], ends[1])


def adjacent(older: Version, newer: Version) -> bool:
    """Whether no build of their kind need lie between the two, as far as their names tell."""
    first = day_of(older)
    last = day_of(newer)
    if first and last:
        return (last - first).days <= 1
    if older.is_prerelease or newer.is_prerelease:
        return older.public == newer.public
    if minor(older) == minor(newer):
        return newer.micro - older.micro <= 1
    return (newer.major, newer.minor - 1, newer.micro) == (*minor(older), 0)
