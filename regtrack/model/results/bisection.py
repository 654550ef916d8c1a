"""The result of a bisection, as it is stored and as --json prints it."""

from typing import Literal

import msgspec

from regtrack.model.build import Wheel
from regtrack.search.line import Kind

GITHUB = "https://github.com/pytorch/pytorch"


class Side(msgspec.Struct, omit_defaults=True):
    """Enough to find one side of a transition again."""

    wheel: Wheel | None = None
    interpreter: str = ""
    git: str | None = None
    overlay: bool = False  # the tree of commit `git`, laid over that build


class Commit(msgspec.Struct):
    sha: str
    title: str
    pull_request: int | None
    files: list[str]
    reverted_by: str | None = None


class Culprit(msgspec.Struct):
    commit: Commit | None  # None unless trials proved it
    candidates: list[Commit]
    explanation: str
    mend: str | None = None  # what to do about a checkout that was not enough


class Transition(msgspec.Struct):
    kind: Kind
    before: str
    after: str
    untested: list[str]
    confirmed: bool
    sides: tuple[Side, Side]
    compare: str | None
    releases: tuple[str, str] | None = None  # what the nightlies narrowed
    culprit: Culprit | None = None


class Evidence(msgspec.Struct):
    torch: str
    outcome: str
    trials: dict[str, int]
    failure: str


class Flakiness(msgspec.Struct):
    bugs: int
    trials: int
    passes_needed: int


class ErrorChange(msgspec.Struct):
    before: str
    after: str
    was: str  # empty when it passed before
    now: str
    signature: str | None  # searches for the new error


Verdict = Literal[
    "transitions", "never passes", "does not reproduce", "no evidence", "cannot decide"
]


class Bisection(msgspec.Struct, kw_only=True):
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
