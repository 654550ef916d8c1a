"""The repros that a command names."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import msgspec

from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.tracker.catalog.folders import Catalog, with_tags
from regtrack.tracker.catalog.repro import repro_from
from regtrack.tracker.model.options import Place
from regtrack.tracker.model.repro import Repro

if TYPE_CHECKING:
    from regtrack.tracker.store.store import Store


@dataclass(frozen=True)
class Selection:
    """The repros that a user asked for: by name, by tag, or all."""

    names: Sequence[str] = ()
    tags: Sequence[str] = ()
    everything: bool = False


@dataclass
class Repros:
    """Finds repros, and lets each keep its history when its file has moved.

    The database is slow to open and `list` needs none, so it comes from `open_store`.
    """

    settings: Settings
    catalog: Catalog
    progress: Progress
    open_store: Callable[[], "Store"]
    unreadable: list[str] = field(default_factory=list)  # why some files were left out

    def find(self, name: Place) -> Repro:
        """By a name, a path, FILE.py::Class::test, or any of them with @REVISION."""
        return self.choose(Selection([os.fspath(name)]))[0]

    def choose(self, selection: Selection) -> list[Repro]:
        if not (selection.names or selection.tags or selection.everything):
            raise InputError("No repro was named.", "Name some, or use --all or --tag.")
        named = [self._named(name) for name in selection.names]
        if named and not selection.everything:
            repros = with_tags(named, selection.tags, named=True)
        else:
            tagged = with_tags(self.catalog.all(self._leave_out), selection.tags, named=False)
            repros = with_tags([*tagged, *named], (), named=True)
        if self.settings.db.exists():
            from regtrack.tracker.bench.moves import follow_moves

            follow_moves(self.open_store(), self.catalog, lambda: repros, self.progress)
        return repros

    def _leave_out(self, problem: InputError) -> None:
        self.unreadable.append(str(problem))
        self.progress.warn(problem)

    def _named(self, text: str) -> Repro:
        name, _, revision = text.rpartition("@")
        if name and re.fullmatch(r"[0-9a-fA-F]{4,16}", revision) and not os.path.exists(text):
            return self._recall(self.catalog.find(name), revision)
        return self.catalog.find(text)

    def _recall(self, repro: Repro, prefix: str) -> Repro:
        """The repro as it was at a stored revision."""
        from regtrack.tracker.store.identities import revisions

        rows = revisions(self.open_store(), repro)
        sources = [source for revision, *_, source in rows if revision.startswith(prefix.lower())]
        if len(sources) != 1:
            how_many = "more than one" if sources else "no"
            cause = f"{repro.name} has {how_many} stored revision {prefix}."
            raise InputError(cause, f"`regtrack show {repro.argument}` lists them.")
        old = repro_from(sources[0], repro.path, repro.test, listed=repro.listed)
        # A signature is no part of a revision, and a revision is trusted no more than its file is.
        header = msgspec.structs.replace(
            old.header,
            signature=repro.header.signature,
            reviewed=old.header.reviewed and repro.header.reviewed,
        )
        return replace(old, header=header, recalled=True)
