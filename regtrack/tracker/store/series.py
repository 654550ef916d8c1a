"""Every stored outcome, in bulk, for the status model."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Integer, cast, func, select

from regtrack.tracker.model.failures import Failure
from regtrack.tracker.store.models import BuildRow, ReproRow, TrialRow
from regtrack.tracker.store.store import Store, decode_failure

_CHUNK = 2000  # values in one IN (...)


class StoredRepro(NamedTuple):
    """A row of the table of repros."""

    id: int
    name: str
    origin: str
    source: str
    revision: str
    issue_state: str | None
    path: str


class StoredBuild(NamedTuple):
    """What the status needs of a stored build."""

    id: int
    version: str
    overlay: str
    python: str


class Series(NamedTuple):
    """Trials that may stand in one row. The last four hold one item for each, joined by commas."""

    repro_id: int
    variant: str
    revision: str
    device: str
    judged_by: str
    inputs: str
    builds: str
    outcomes: str
    started: str
    trials: str


_REPROS = select(*(getattr(ReproRow, name) for name in StoredRepro._fields))


def stored_repros(store: Store) -> list[StoredRepro]:
    with store.reading() as connection:
        return [StoredRepro(*row) for row in connection.execute(_REPROS)]


def read_all(store: Store) -> tuple[list[StoredRepro], list[StoredBuild], list[Series]]:
    """One snapshot. SQLite joins the values, since a Python object for each trial is too slow."""
    groups = [getattr(TrialRow, name) for name in Series._fields[:6]]
    milliseconds = cast(TrialRow.started * 1000, Integer)
    values = (TrialRow.build_id, func.substr(TrialRow.outcome, 1, 1), milliseconds, TrialRow.id)
    series = select(*groups, *map(func.group_concat, values)).group_by(*groups)
    builds = select(*(getattr(BuildRow, name) for name in StoredBuild._fields))
    with store.reading() as connection:
        return (
            [StoredRepro(*row) for row in connection.execute(_REPROS)],
            [StoredBuild(*row) for row in connection.execute(builds)],
            [Series(*row) for row in connection.execute(series)],
        )


def column_of(store: Store, name: str, trials: Iterable[int]) -> Iterator[tuple[int, Any]]:
    numbers = iter(trials)
    while some := list(islice(numbers, _CHUNK)):
        with store.reading() as connection:
            query = select(TrialRow.id, getattr(TrialRow, name)).where(TrialRow.id.in_(some))
            rows = connection.execute(query).all()
        yield from ((number, value) for number, value in rows)


def failures(store: Store, trials: Iterable[int]) -> Iterator[tuple[int, Failure | None]]:
    return ((n, decode_failure(text)) for n, text in column_of(store, "failure", trials))
