"""The keywords that several methods of `Session` share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from regtrack.support.errors import InputError, did_you_mean

Place = str | os.PathLike[str]  # a name or a path
Names = Place | Sequence[Place]


class TrialOptions(TypedDict, total=False):
    """How trials are run. Every method that runs them takes these."""

    device: str  # auto, cpu, cuda or cuda-sim
    gpu_arch: str | None  # of cuda-sim
    fixes: bool | Sequence[str]  # True is every fix that the build needs
    env: Mapping[str, str]
    oracles: Sequence[str]
    packages: Sequence[str]  # as --with
    args: Sequence[str]  # in place of the header's
    cold: bool
    signature: str | None  # any, TYPE or TYPE:REGEX


class SearchOptions(TrialOptions, total=False):
    """The keywords of `bisect` that leave the type of its answer as it is."""

    start: Place | None
    end: Place | None
    repo: Place | None
    threshold: float | str
    budget: float | None
    package: str | None
    torch: Place | None
    confidence: float
    repeat: int
    max_repeat: int
    scan: bool


class TriageOptions(TrialOptions, total=False):
    """The keywords of `triage`."""

    start: Place | None
    end: Place | None
    budget: float
    output: Place | None
    yes: bool
    repo: Place | None


class StatusFilters(TypedDict, total=False):
    """Which rows and columns `status` and `export` show."""

    tags: Names | None
    states: Names | None
    device: str
    torch: Names | None
    since: str | None
    refresh: bool  # first ask GitHub which issues are open
    scripts: bool  # include one-off scripts


def require_known(given: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a mistyped keyword, which `**options` would take in silence."""
    for key in sorted(set(given) - set(known)):
        tip = did_you_mean(key, known) or f"The options are {', '.join(known)}."
        raise InputError(f"There is no option called {key!r}.", tip)


def words(given: Names | None) -> list[str]:
    """One name, several or none, as a list of strings."""
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(item) for item in given or ()]


def word(given: Place | None) -> str | None:
    return os.fspath(given) if given else None
