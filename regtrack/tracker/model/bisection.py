"""The result of a bisection, as it is stored and as --json prints it."""

from typing import Literal

import msgspec

from regtrack.support.budget import Ending
from regtrack.tracker.model.build import Wheel

Kind = Literal["regressed", "fixed"]

GITHUB = "https://github.com/pytorch/pytorch"


class Side(msgspec.Struct, omit_defaults=True):
    """Enough to find one side of a transition again."""

    wheel: Wheel | None = None
    interpreter: str = ""
    git: str | None = None
    overlay: bool = False  # the tree of commit `git`, laid over that build


class Commit(msgspec.Struct):
    """One commit of PyTorch."""

    sha: str
    title: str
    pull_request: int | None
    files: list[str]
    reverted_by: str | None = None


class Culprit(msgspec.Struct):
    """The commit behind a transition, or else the commits that it may be."""

    commit: Commit | None  # None unless trials proved it
    candidates: list[Commit]
    explanation: str
    mend: str | None = None  # what to do about a checkout that was not enough


class Transition(msgspec.Struct):
    """Two builds between which a repro regressed or was fixed."""

    kind: Kind
    before: str
    after: str
    untested: list[str]
    confirmed: bool
    sides: tuple[Side, Side]
    compare: str | None
    releases: tuple[str, str] | None = None  # what the nightlies narrowed
    culprit: Culprit | None = None
    held: dict[str, str] = {}  # packages that differ, and were made equal to rule them out
    differing: dict[str, tuple[str | None, str | None]] = {}  # those that could not be
    blamed: list[str] = []  # of those, the ones that change the outcome when swapped
    compare_is_nightly: bool = False  # the commits of main could not be looked up
    channels: tuple[str, str] | None = None  # when the two sides are not of one


class Evidence(msgspec.Struct):
    """The trials of one build in a bisection, and their verdict."""

    torch: str
    outcome: str
    trials: dict[str, int]
    failure: str
    rounding: str = ""  # for a report of a difference: how far a passing build is from eager
    elsewhere: bool = False  # only other machines, or an earlier format, have run it


class Flakiness(msgspec.Struct):
    """How often a flaky bug showed, and so how many passes it takes to rule it out."""

    bugs: int
    trials: int
    passes_needed: int


class ErrorChange(msgspec.Struct):
    """Two builds between which a failure other than the bug began or changed."""

    before: str
    after: str
    was: str  # empty when it passed before
    now: str
    signature: str | None  # searches for the new error


Verdict = Literal[
    "transitions", "never passes", "does not reproduce", "no evidence", "cannot decide"
]


class Bisection(msgspec.Struct, kw_only=True):
    """The search for one repro's transitions over a range."""

    schema: int = 1
    repro: str
    revision: str
    device: str
    fixes: list[str]
    signature: str | None
    learned: bool
    start: str
    end: str
    verdict: Verdict
    transitions: list[Transition]
    error_changes: list[ErrorChange]
    evidence: list[Evidence]
    confidence: float
    flaky: Flakiness | None
    notes: list[str]
    command: str
    oracles: list[str] = []
    unchecked: bool = False  # the script checks nothing, so its passes say little
    blamed: dict[str, tuple[str | None, str | None]] = {}  # packages that faked a transition
    held: list[str] = []  # the versions of those on every build, for the rest of the search
    inputs: dict[str, str] = {}
    machine: str = ""
    package: str | None = None  # whose releases were searched, on `torch`
    torch: str | None = None
    ended: Ending = "done"
    trials: list[int] = []  # their numbers, which hold in one database only, and so are not stored


class Bisections(msgspec.Struct):
    """The answers of `bisect` for several repros."""

    bisections: list[Bisection]
