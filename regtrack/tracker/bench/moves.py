"""Letting a repro keep its history when its file has moved."""

import os
from collections.abc import Callable, Sequence

from regtrack.support.progress import Progress
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.store import identities
from regtrack.tracker.store.series import StoredRepro, stored_repros
from regtrack.tracker.store.store import Store


def follow_moves(
    store: Store, catalog: Catalog, repros: Callable[[], Sequence[Repro]], progress: Progress
) -> None:
    """A new name for the revision of a repro whose file is gone is that repro, moved.

    Reading all `repros` takes time, so they are asked for only if some stored one may have moved.
    """

    def is_gone(row: StoredRepro) -> bool:
        is_listed = not row.origin and row.name in catalog.paths
        return not is_listed and not os.path.exists(row.origin or row.path)

    rows = stored_repros(store)
    lost = [row for row in rows if is_gone(row)]
    newly_listed = any(row.origin and row.name in catalog.paths for row in rows)
    if not (lost or newly_listed):
        return
    known = {(row.name, row.origin) for row in rows}
    by_path = {(row.origin or row.path, row.name): row for row in rows}
    for repro in repros():
        if (repro.name, repro.origin) in known or repro.recalled:
            continue
        same_code = [row for row in lost if row.revision == repro.revision]
        same_code.sort(key=lambda row: row.name != repro.name)
        if old := by_path.get((str(repro.path), repro.name)) or next(iter(same_code), None):
            identities.move(store, old.id, repro)
            lost = [row for row in lost if row is not old]
            progress.say(f"{repro.argument} keeps the history of {old.origin or old.name}.")
