"""`regtrack status` and `export`: the states of repros, from their stored trials."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from regtrack.catalog.folders import Catalog
from regtrack.model.options import StatusFilters, require_known, words
from regtrack.model.repro import Repro
from regtrack.model.results.status import StatusReport
from regtrack.report.formats import render
from regtrack.report.posted_status import fit_status, posting_for
from regtrack.report.records import status_report
from regtrack.status.loading import Filters, load_status
from regtrack.status.model import Row, Status
from regtrack.store.store import Store
from regtrack.support.errors import InputError
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.workflows.history import follow_moves


def _filters(names: Sequence[str], given: StatusFilters) -> Filters:
    require_known(given, StatusFilters.__annotations__)
    device = str(given.get("device", "auto"))
    return Filters(
        names=names,
        tags=words(given.get("tags")),
        states=words(given.get("states")),
        device=None if device == "auto" else device,
        builds=words(given.get("torch")),
        since=given.get("since"),
        scripts=given.get("scripts", False),
    )


@dataclass(frozen=True)
class Statuses:
    """Loads the status, and gives it as data or as text."""

    settings: Settings
    store: Store
    catalog: Catalog
    outputs: Outputs
    progress: Progress

    def report(self, names: Sequence[str], given: StatusFilters) -> StatusReport:
        status = self._load(names, given)
        return status_report(fit_status(status, posting_for(status), self.store, paths=True))

    def export(
        self,
        names: Sequence[str],
        given: StatusFilters,
        form: str,
        width: int,
        paint: Callable[[str, str], str],
        output: str | None,
    ) -> str:
        place = self.outputs.named(Path(output), "export") if output else None
        text = render(self._load(names, given), self.store, form, width, paint)
        if place:
            place.write(text)
        return text

    def _load(self, names: Sequence[str], given: StatusFilters) -> Status:
        def in_sight() -> list[Repro]:
            files = [self.catalog.find(name) for name in names if os.path.isfile(name)]
            return [*self.catalog.all(lambda problem: None), *files]

        filters = _filters(names, given)
        follow_moves(self.store, self.catalog, in_sight, self.progress)
        if given.get("refresh"):
            self._refresh(load_status(self.store, self.catalog, filters).rows)
        return load_status(self.store, self.catalog, filters)

    def _refresh(self, rows: Sequence[Row]) -> None:
        """Ask GitHub which issues are open. Each answer is stored at once, in case of a limit."""
        from regtrack.upstream.github import GitHub, Reference, parse_reference

        github = GitHub(self.settings)
        issues: dict[Reference, set[int]] = {}
        for row in rows:
            if reference := parse_reference(row.repro.header.issue):
                issues.setdefault(reference, set()).add(row.repro_id)
        for reference, repros in issues.items():
            try:
                state = github.issue(reference, comments=False).state
            except InputError as problem:
                self.progress.warn(problem)
                continue
            for repro in repros:
                self.store.set_issue_state(repro, state)
