"""`regtrack db`: merging, backing up and pruning the database."""

from collections.abc import Sequence
from pathlib import Path

from regtrack.support.outputs import Written
from regtrack.support.settings import Settings
from regtrack.tracker.store import upkeep
from regtrack.tracker.store.store import Store
from regtrack.tracker.upkeep.result import Merged, PrunedDatabase


def _database(settings: Settings) -> Path:
    """Its path, once it is of today's format. Only the settings say where its repros are."""
    if settings.db.exists():
        Store(settings.db, settings.repros).close()
    return settings.db


def merge(settings: Settings, sources: Sequence[str]) -> Merged:
    return Merged(upkeep.merge(_database(settings), [Path(source) for source in sources]))


def backup(settings: Settings, target: str | None) -> Written:
    return Written(str(upkeep.backup(settings.db, Path(target) if target else None)))


def prune(settings: Settings, days: int, *, thin: bool, dry_run: bool) -> PrunedDatabase:
    logs, trials = upkeep.prune(_database(settings), days, thin=thin, dry_run=dry_run)
    return PrunedDatabase(logs, trials, settings.db.stat().st_size)
