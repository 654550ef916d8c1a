"""`regtrack list` and `new`."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from regtrack.support.outputs import Written
from regtrack.support.settings import Settings
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.catalog.folders import with_tags
from regtrack.tracker.catalog.template import new_repro
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.repros.result import Listed, Listing


def listed(repro: Repro) -> Listed:
    return Listed(name=repro.name, path=str(repro.path), **msgspec.structs.asdict(repro.header))


def listing(bench: Bench, tags: Sequence[str]) -> Listing:
    repros = with_tags(bench.catalog.all(bench.progress.warn), tags, named=False)
    return Listing([listed(repro) for repro in repros])


def new(settings: Settings, name: str, title: str, tags: Sequence[str]) -> Written:
    folder = next(iter(settings.repros), Path())
    return Written(str(new_repro(name, folder, title, list(tags))))
