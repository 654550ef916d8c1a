"""What the views are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from packaging.version import Version

from regtrack.model.names import adjacent
from regtrack.model.repro import Repro
from regtrack.model.results.findings import Findings

# A row holds one character for each build, so that a year of nightlies stays small.
PASS, BUG, OTHER, SKIP, FLAKY, NOT_RUN = "pbosf."
OUTCOMES = {PASS: "pass", BUG: "bug", OTHER: "other", SKIP: "skip", FLAKY: "flaky", NOT_RUN: ""}
# The most urgent first.
STATES = (
    "back again",
    "regressed",
    "newly failing",
    "flaky",
    "open",
    "cured",
    "stale",
    "fixed",
    "not reproduced",
)
NEVER_RAN = "not run"  # for people. Programs get the released value, "not reproduced"
SHOWN_STATES = (*STATES, NEVER_RAN)
FAILING = ("back again", "regressed", "flaky", "open", "cured")
OPEN_BUT_FIXED = "open but fixed"
CLOSED_BUT_FAILING = "closed but still failing"


class Column(NamedTuple):
    """One build in the status table."""

    label: str  # unique
    short: str  # a nightly's date, where that is unique too
    version: Version
    nightly: bool


class Change(NamedTuple):
    """Two columns between which a row's outcome changes."""

    before: int  # columns
    after: int
    was: str  # outcomes
    now: str


class Streak(NamedTuple):
    """Builds in a row with one outcome. Those that were not run do not break it."""

    outcome: str
    first: int
    last: int
    builds: int


@dataclass
class Track:
    """One revision on one device, either stock or with one set of fixes, variables or patch."""

    variant: str  # empty for stock
    cells: str
    trials: Sequence[int]  # the trial to show for each cell, or 0
    counts: dict[int, tuple[int, int]] = field(default_factory=dict)  # bugs and passes, of repeats
    fixes_only: bool = False
    key: str = ""  # the variant as it is stored

    def runs(self) -> Iterator[Streak]:
        ran = (item for item in enumerate(self.cells) if item[1] != NOT_RUN)
        for code, group in groupby(ran, lambda item: item[1]):
            places = [place for place, _ in group]
            yield Streak(OUTCOMES[code], places[0], places[-1], len(places))


@dataclass
class Row:
    """One repro on one device: its outcomes, and the state that they add up to."""

    name: str
    repro: Repro
    repro_id: int
    device: str
    revision: str
    stock: Track
    patched: list[Track]
    issue_state: str | None
    edited: bool  # since these trials
    state: str = ""
    since: int | None = None  # the column in which the state began
    newest: int | None = None  # the newest column with an outcome
    detail: str = ""
    changes: list[Change] = field(default_factory=list)
    failure: str = ""  # the newest one
    signature: str = ""
    flag: str = ""
    before: int | None = None  # the last column with evidence before `since`
    unchecked: bool = False  # it only ever passed, and the script checks nothing
    findings: Findings = field(default_factory=Findings)
    error: str = ""  # the signature that its newest bug would be given
    argument: str = ""  # how to name the repro on the command line
    source: str = ""  # of the revision that these trials ran; only views fill it in
    frame: str = ""  # the function of torch in which the bug was last raised

    @property
    def never_ran(self) -> bool:
        return self.state == "not reproduced" and self.newest is None

    @property
    def shown_state(self) -> str:
        return NEVER_RAN if self.never_ran else self.state

    @property
    def lines(self) -> list[Track]:
        return [self.stock, *self.patched]


@dataclass
class Status:
    """The whole table, with the words that every view uses for it."""

    columns: list[Column]
    rows: list[Row]
    since: int | None = None  # with --since, the last column that is not news
    scripts: int = 0  # one-off scripts that were left out

    def headline(self, row: Row, *, short: bool = False) -> str:
        if row.since is None or row.state not in (
            "regressed",
            "fixed",
            "back again",
            "newly failing",
        ):
            plain = "cured by a fix" if row.state == "cured" else row.shown_state
            return f"{plain} (checks nothing)" if row.unchecked else plain
        first, last = (self.columns[row.since if n is None else n] for n in (row.before, row.since))
        before, after = (column.short if short else column.label for column in (first, last))
        between = self.columns[(row.before or 0) + 1 : row.since] if row.before is not None else []
        skipped = any(
            c.nightly == last.nightly
            and first.version.public != c.version.public != last.version.public
            for c in between
        )
        if row.before is None or (adjacent(first.version, last.version) and not skipped):
            return f"{row.state} in {after}"
        return f"{row.state} after {before}, by {after}"

    def span(self, first: int, last: int) -> str:
        return "..".join(dict.fromkeys(self.columns[place].short for place in (first, last)))

    def history(self, line: Track) -> list[str]:
        return [f"{run.outcome} {self.span(run.first, run.last)}" for run in line.runs()]

    def news(self, row: Row) -> list[Change]:
        return [change for change in row.changes if self.since is None or change.after > self.since]

    def describe(self, change: Change) -> str:
        before = self.columns[change.before].short
        after = self.columns[change.after].short
        return f"{change.was} on {before}, {change.now} on {after}"

    def collapsed(self, rows: Sequence[Row]) -> list[tuple[int, int]]:
        """The first and last column of each stretch in which none of these rows changes."""
        lines = [line.cells for row in rows for line in row.lines]
        down = enumerate(map("".join, zip(*lines, strict=True)))
        ran = (item for item in down if item[1].strip(NOT_RUN))
        groups = ([place for place, _ in group] for _, group in groupby(ran, lambda item: item[1]))
        return [(places[0], places[-1]) for places in groups]

    def ran_on_newest(self) -> int:
        """How many repros have an outcome on the newest build."""
        ran = (
            row
            for row in self.rows
            if not row.edited and row.stock.cells[-1:] not in ("", NOT_RUN, SKIP)
        )
        return len({row.repro_id for row in ran})

    def broke(self) -> list[Row]:
        """Those that passed until the newest build, or the newest nightly."""
        last = len(self.columns) - 1
        nightly = max((n for n, column in enumerate(self.columns) if column.nightly), default=last)
        return [
            row
            for row in self.rows
            if not row.edited
            and any(c.was == "pass" and c.after in (last, nightly) for c in row.changes[-2:])
        ]

    def flagged(self, flag: str) -> list[Row]:
        return [row for row in self.rows if row.flag == flag]

    def duplicates(self) -> list[list[Row]]:
        """Repros with one proven culprit, or that change together and fail alike."""
        groups: dict[object, list[Row]] = {}
        for row in (row for row in self.rows if not row.edited):
            keys: list[object] = [*row.findings.culprit]
            if row.changes and "bug" in row.changes[-1][2:]:
                keys += [(clue, row.changes[-1]) for clue in (row.signature, row.frame) if clue]
            for key in keys:
                groups.setdefault((key, row.device), []).append(row)
        unique = {frozenset(map(id, group)): group for group in groups.values() if len(group) > 1}
        return [group for key, group in unique.items() if not any(key < other for other in unique)]
