"""Every stored outcome, in bulk, for the status model."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Integer, cast, func, select

from regtrack.model.failures import Failure
from regtrack.store.models import BuildRow, ReproRow, TrialRow
from regtrack.store.store import Store, decode_failure

_CHUNK = 2000  # values in one IN (...)


class StoredRepro(NamedTuple):
    id: int
    name: str
    origin: str
    source: str
    revision: str
    issue_state: str | None


class StoredBuild(NamedTuple):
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
    builds: str
    outcomes: str
    started: str
    trials: str


def read_all(store: Store) -> tuple[list[StoredRepro], list[StoredBuild], list[Series]]:
    """One snapshot. SQLite joins the values, since a Python object for each trial is too slow."""
    groups = [getattr(TrialRow, name) for name in Series._fields[:5]]
    milliseconds = cast(TrialRow.started * 1000, Integer)
    values = (TrialRow.build_id, func.substr(TrialRow.outcome, 1, 1), milliseconds, TrialRow.id)
    series = select(*groups, *map(func.group_concat, values)).group_by(*groups)
    repros = select(*(getattr(ReproRow, name) for name in StoredRepro._fields))
    builds = select(*(getattr(BuildRow, name) for name in StoredBuild._fields))
    with store.reading() as connection:
        return (
            [StoredRepro(*row) for row in connection.execute(repros)],
            [StoredBuild(*row) for row in connection.execute(builds)],
            [Series(*row) for row in connection.execute(series)],
        )


def failures(store: Store, trials: Iterable[int]) -> Iterator[tuple[int, Failure | None]]:
    numbers = iter(trials)
    while some := list(islice(numbers, _CHUNK)):
        with store.reading() as connection:
            query = select(TrialRow.id, TrialRow.failure).where(TrialRow.id.in_(some))
            rows = connection.execute(query).all()
        yield from ((number, decode_failure(text)) for number, text in rows)
