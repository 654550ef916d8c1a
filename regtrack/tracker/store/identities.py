"""A repro's history follows it when it is moved, and goes when it is forgotten."""

from sqlalchemy import delete, func, select, update

from regtrack.tracker.model.repro import Repro
from regtrack.tracker.store.models import (
    BisectionRow,
    BuildRow,
    FindingRow,
    ReproRow,
    RevisionRow,
    TrialRow,
)
from regtrack.tracker.store.store import Store, is_repro


def move(store: Store, number: int, repro: Repro) -> None:
    """Give a stored repro's history to this one, unless another process has made it a new one."""
    place = {"name": repro.name, "origin": repro.origin, "path": str(repro.path)}
    with store.writing() as connection:
        if connection.scalar(select(ReproRow.id).where(is_repro(repro))) is None:
            connection.execute(update(ReproRow).where(ReproRow.id == number).values(place))


def revisions(store: Store, repro: Repro) -> list[tuple[str, float, int, str]]:
    """Each one's hash, first run, number of trials and source, oldest first."""
    first = func.min(TrialRow.started)
    query = select(TrialRow.revision, first, func.count(), RevisionRow.source).select_from(TrialRow)
    query = (
        query.join(ReproRow).join(RevisionRow).where(is_repro(repro)).group_by(TrialRow.revision)
    )
    with store.reading() as connection:
        return [(*row,) for row in connection.execute(query.order_by(first))]


def forget(store: Store, number: int) -> int:
    """Returns how many trials went."""
    with store.writing() as connection:
        ours = select(TrialRow.revision).where(TrialRow.repro_id == number).distinct()
        hashes = connection.scalars(ours).all()
        for table in (FindingRow, BisectionRow, TrialRow):
            gone = connection.execute(delete(table).where(table.repro_id == number)).rowcount
        connection.execute(delete(ReproRow).where(ReproRow.id == number))
        connection.execute(delete(BuildRow).where(BuildRow.id.not_in(select(TrialRow.build_id))))
        unused = RevisionRow.hash.in_(hashes) & RevisionRow.hash.not_in(select(TrialRow.revision))
        connection.execute(delete(RevisionRow).where(unused))
    return gone
