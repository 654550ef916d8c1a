"""Stored repros that may be the same bug. The work grows in step with their number."""

import ast
from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from regtrack.tracker.evidence.history import BUG, PASS
from regtrack.tracker.model import script
from regtrack.tracker.model.findings import Duplicate
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.status.table import Row, Status

POSSIBLE = 2  # a weight of clues that is worth a mention
LIKELY = 3  # in a backlog, many bugs share a frame alone
_MOST_SHOWN = 5
_MOST_COMPARED = 30  # others for each repro, of those that share the most telling clues
_ALIKE = 0.75  # of the functions that either script calls, the share that both do


class _Suspect:
    """A row, with what is costly to work out about it."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.error = "" if row.is_of_values else row.error
        self.changes = [change for change in row.changes if "bug" in (change.was, change.now)]

    @cached_property
    def calls(self) -> frozenset[str]:
        return frozenset(map(script.called, ast.walk(self.row.repro.tree)))

    def marks(self) -> Iterator[Hashable]:
        """What it would share with a duplicate, the most telling first."""
        row = self.row
        yield from row.findings.culprit
        if row.error:
            yield row.revision
        if self.error or row.frame:
            yield self.error, row.frame, *self.changes[-1:]
        if self.error:
            yield self.error, self.calls
        yield from filter(None, (row.site, row.frame, self.error, self.error and row.signature))


class _Match(NamedTuple):
    """Another row, and the clues that it is the same bug."""

    weight: int
    row: Row
    why: str


def _clues(status: Status, ours: _Suspect, other: _Suspect) -> Iterator[tuple[int, str]]:
    """Each with its weight. A signature or a frame alone is shared by many bugs."""
    if ours.row.revision == other.row.revision and ours.row.error == other.row.error:
        yield 3, "the same script"
    if shared := [each for each in ours.row.findings.culprit if each in other.row.findings.culprit]:
        yield 4, f"the same culprit, {shared[0].name}"
    if ours.row.site != other.row.site and ours.row.revision != other.row.revision:
        yield -4, "but different code asks about data"
    elif ours.row.site:
        yield 3, "the same line asks about data"
    elif ours.row.frame and ours.row.frame == other.row.frame:
        yield 2, f"it fails in {ours.row.frame.partition(':')[2]} too"
    elif ours.row.frame and other.row.frame:
        yield -2, "but they fail in different functions"
    if ours.error and ours.row.signature == other.row.signature:
        yield 1, "the same signature"
    if ours.error and ours.error == other.error:
        yield 1, "the same error"
        if len(ours.calls & other.calls) >= _ALIKE * len(ours.calls | other.calls):
            yield 1, "its script calls the same functions"
    together = [change for change in ours.changes if change in other.changes]
    cells = set(zip(ours.row.stock.cells, other.row.stock.cells, strict=True))
    is_last_shared = bool(together) and ours.changes[-1] == other.changes[-1]
    if cells & {(PASS, BUG), (BUG, PASS)} and not is_last_shared:
        yield -4, "but one passes where the other fails"
    elif together:
        yield 1, f"it changes with it: {status.describe(together[-1])}"


class Duplicates:
    """An index of the rows of a status by their clues."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self._suspects = [_Suspect(row) for row in status.rows if not row.edited]
        self._by_path: dict[Path, list[_Suspect]] = defaultdict(list)
        self._by_mark: dict[Hashable, list[_Suspect]] = defaultdict(list)
        for suspect in self._suspects:
            self._by_path[suspect.row.repro.path].append(suspect)
            for mark in set(suspect.marks()):
                self._by_mark[suspect.row.device, mark].append(suspect)

    def _matches(self, ours: _Suspect, least: int) -> list[_Match]:
        """The likeliest first."""
        buckets = (self._by_mark[ours.row.device, mark] for mark in ours.marks())
        near = chain.from_iterable(bucket[:_MOST_COMPARED] for bucket in buckets)
        matches = []
        for other in islice(dict.fromkeys(near), _MOST_COMPARED):
            if other.row.repro.path == ours.row.repro.path:  # itself, or a test of the same file
                continue
            clues = list(_clues(self._status, ours, other))
            if (weight := sum(weight for weight, _ in clues)) >= least:
                matches.append(_Match(weight, other.row, "; ".join(text for _, text in clues)))
        return sorted(matches, key=lambda match: (-match.weight, match.row.name))

    def of(self, repro: Repro, least: int) -> list[Duplicate]:
        """Those of one repro, on any device."""
        own = [each for each in self._by_path[repro.path] if each.row.repro.test == repro.test]
        found: dict[str, Duplicate] = {}
        for _, row, why in chain.from_iterable(self._matches(each, least) for each in own):
            found.setdefault(row.name, Duplicate(row.name, row.repro.header.issue, why))
        return [*found.values()][:_MOST_SHOWN]

    def groups(self) -> list[tuple[list[Row], str]]:
        """Sets of likely duplicates, each with the clues of its closest pair. None overlap."""
        groups = []
        taken: set[int] = set()
        for suspect in self._suspects:
            if id(suspect.row) in taken:
                continue
            matches = [each for each in self._matches(suspect, LIKELY) if id(each.row) not in taken]
            if matches:
                rows = [suspect.row, *(each.row for each in matches)]
                taken.update(map(id, rows))
                groups.append((rows, matches[0].why))
        return groups
