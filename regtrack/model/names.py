"""What a BUILD argument means."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from packaging.version import InvalidVersion, Version

from regtrack.support.errors import InputError

FORMS = (
    "A build is 2.12.1, 2.12, 2026-06-12, 2.14.0.dev20260612+cpu, nightly, stable,"
    " or the path of an interpreter, environment or wheel."
)


@dataclass(frozen=True)
class Release:
    version: Version | None  # None is the newest; two numbers are that minor's last patch


@dataclass(frozen=True)
class Nightly:
    day: date | None  # None is the newest
    version: Version | None = None


@dataclass(frozen=True)
class Span:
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
    except InvalidVersion:
        return Version("0")


def minor(version: Version) -> tuple[int, int]:
    return version.major, version.minor


def parse_name(text: str) -> Name:
    word = re.sub(r"^(torch(==|-)|nightly-|dev)(?=\d)", "", text.strip().lower())
    if word in ("nightly", "stable"):
        return Nightly(None) if word == "nightly" else Release(None)
    found = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", word)
    if found:
        try:
            return Nightly(date(*(int(part) for part in found.groups() if part)))
        except ValueError as error:
            raise InputError(f"{text!r} is not a date: {error}.", "Write YYYY-MM-DD.") from error
    if re.fullmatch(
        r"v?\d\.\d{1,3}(\.\d{1,3})?(\.dev\d{8}|rc\d+)?(\+[a-z0-9]+(\.[a-z0-9]+)*)?", word
    ):
        version = Version(word)
        if version.dev is None:
            return Release(version)
        if day := day_of(version):
            return Nightly(day, version)
    path = Path(text).expanduser()
    if text.strip() and len(text) < 1000 and path.exists():
        return path.absolute()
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
