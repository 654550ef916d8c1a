"""The answers of `list`, `show`, `log` and `forget`."""

import msgspec

from regtrack.tracker.model.bisection import Bisection
from regtrack.tracker.model.failures import Outcome
from regtrack.tracker.model.findings import Findings
from regtrack.tracker.model.header import Header
from regtrack.tracker.model.trial import Trial


class Listed(Header, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """A repro, with those keys of its header that are set."""

    name: str
    title: str
    path: str
    version: int | str
    tags: tuple[str, ...]


class Listing(msgspec.Struct):
    """The repros in the repro folders."""

    repros: list[Listed]


class JudgedTrial(Trial, frozen=True, kw_only=True):
    """A stored trial, with its outcome under the signature in force."""

    outcome: Outcome
    summary: str | None
    current: bool  # it ran the repro and its files as they are now
    checks_nothing: bool = msgspec.field(name="unchecked")
    tests: dict[str, Outcome]  # by name


class Revision(msgspec.Struct):
    """One version of a repro's code, with its difference from the one before."""

    revision: str
    current: bool
    first_run: str | None
    trials: int
    diff: str


class Shown(Listed, frozen=True, kw_only=True):
    """All that is known of one repro."""

    revision: str
    argument: str  # how to name it on the command line
    pattern: str  # its signature, as --signature takes it
    source: str
    trials: list[JudgedTrial]
    bisections: list[Bisection]
    revisions: list[Revision]
    findings: Findings | None


class LoggedTrial(Trial, frozen=True, kw_only=True):
    """A stored trial, with its output and the script that it ran."""

    torch: str
    log: str
    source: str


class Forgotten(msgspec.Struct):
    """A repro whose history was deleted, and how many trials that held."""

    repro: str
    trials: int
