"""What the views are given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from regtrack.tracker.evidence.history import NOT_RUN, OUTCOMES, PASS, SKIP, Column, OutcomeChange
from regtrack.tracker.evidence.standing import Standing
from regtrack.tracker.model.findings import Findings
from regtrack.tracker.model.repro import Repro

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
# These three are for people. Programs get the state that each is a kind of.
CANNOT_RUN = "cannot run"  # stale
NOT_AFFECTED = "not affected"  # not reproduced
NEVER_RAN = "not run"  # not reproduced
SHOWN_STATES = (*STATES, CANNOT_RUN, NOT_AFFECTED, NEVER_RAN)
FAILING = ("back again", "regressed", "flaky", "open", "cured")
_DATED = ("regressed", "fixed", "back again", "newly failing")
OPEN_BUT_FIXED = "open but fixed"
OPEN_BUT_PASSING = "open, and passes"
CLOSED_BUT_FAILING = "closed but still failing"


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
    repeats: dict[int, list[int]] = field(default_factory=dict)  # all the trials of such cells

    def runs(self) -> Iterator[Streak]:
        ran = (item for item in enumerate(self.cells) if item[1] != NOT_RUN)
        for code, group in groupby(ran, lambda item: item[1]):
            places = [place for place, _ in group]
            yield Streak(OUTCOMES[code], places[0], places[-1], len(places))


@dataclass
class Row:
    """One repro on one device: its outcomes, and the standing that they add up to."""

    name: str
    argument: str  # how to name the repro on the command line
    repro: Repro
    repro_id: int
    device: str
    revision: str
    stock: Track
    patched: list[Track]
    issue_state: str | None
    edited: bool  # since these trials
    standing: Standing
    state: str  # the standing's, unless the repro was edited or a fix cures it
    detail: str
    findings: Findings
    is_current: bool  # it ran on the newest build that anything has on its device
    failure: str = ""  # the newest one
    signature: str = ""
    flag: str = ""
    error: str = ""  # the signature that its newest bug would be given
    source: str = ""  # of the revision that these trials ran; only views fill it in
    frame: str = ""  # the function of torch in which the bug was last raised
    is_of_values: bool = False  # that bug is a failed check, which all such bugs word alike
    site: str = ""  # where the script or a library asked about data, if that is the bug
    is_cure_confirmed: bool = False
    is_expected: bool = False  # its header foretells each of its outcomes
    lacks_api: bool = False  # its newest failure is for want of a name of torch's

    @property
    def since(self) -> int | None:
        return None if self.edited else self.standing.since

    @property
    def before(self) -> int | None:
        return self.standing.before

    @property
    def newest(self) -> int | None:
        return self.standing.newest

    @property
    def changes(self) -> list[OutcomeChange]:
        return self.standing.changes

    @property
    def is_confirmed(self) -> bool:
        if self.state == "cured":
            return self.is_cure_confirmed
        return self.standing.is_confirmed or self.state != self.standing.state

    @property
    def unchecked(self) -> bool:
        """Whether it only ever passed, and the script checks nothing."""
        only_passed = self.standing.state == "not reproduced" and PASS in self.stock.cells
        return only_passed and self.repro.checks_nothing

    @property
    def never_ran(self) -> bool:
        return self.state == "not reproduced" and self.newest is None

    @property
    def shown_state(self) -> str:
        if self.never_ran:
            return NEVER_RAN
        if self.state == "not reproduced" and self.is_expected:
            return NOT_AFFECTED
        if self.state == "stale" and self.lacks_api and not self.edited and not self.changes:
            return CANNOT_RUN
        return self.state

    @property
    def call_to_act(self) -> str:
        """The flag for programs, which act on any that they are given."""
        return "" if self.flag == OPEN_BUT_PASSING else self.flag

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
        if row.state == "cured":
            return "cured by a fix" if row.is_confirmed else "cured by a fix (unconfirmed)"
        if row.since is None or row.state not in _DATED:
            plain = row.shown_state
            if plain in (CANNOT_RUN, NOT_AFFECTED) and row.newest is not None:
                first = len(row.stock.cells) - len(row.stock.cells.lstrip(NOT_RUN))
                plain += f" on {self.span(first, row.newest)}"
            return f"{plain} (checks nothing)" if row.unchecked else plain

        def name(place: int) -> str:
            return self.columns[place].short if short else self.columns[place].label

        text = f"{row.state} in {name(row.since)}"
        if row.before is not None and not row.standing.is_placed:
            text = f"{row.state} after {name(row.before)}, by {name(row.since)}"
        return text if row.is_confirmed else f"{text} (unconfirmed)"

    def span(self, first: int, last: int) -> str:
        return "..".join(dict.fromkeys(self.columns[place].short for place in (first, last)))

    def history(self, line: Track) -> list[str]:
        return [f"{run.outcome} {self.span(run.first, run.last)}" for run in line.runs()]

    def news(self, row: Row) -> list[OutcomeChange]:
        return [change for change in row.changes if self.since is None or change.after > self.since]

    def describe(self, change: OutcomeChange) -> str:
        before = self.columns[change.before].short
        after = self.columns[change.after].short
        return f"{change.was} on {before}, {change.now} on {after}"

    def with_results(self) -> list[int]:
        """The columns in which any row has an outcome."""
        down = zip(*(line.cells for row in self.rows for line in row.lines), strict=True)
        return [place for place, cells in enumerate(down) if "".join(cells).strip(NOT_RUN)]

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
