"""`regtrack status` and `export`: the states of repros, from their stored trials."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.flags import filled
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.moves import follow_moves
from regtrack.tracker.model.options import words
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.status.formats import render
from regtrack.tracker.status.loading import Filters, load_status
from regtrack.tracker.status.options import StatusFilters
from regtrack.tracker.status.posted import fit_status, posting_for
from regtrack.tracker.status.records import status_report
from regtrack.tracker.status.result import StatusReport
from regtrack.tracker.status.table import Row, Status


def _filters(names: Sequence[str], given: StatusFilters) -> Filters:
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


def report(bench: Bench, names: Sequence[str], given: StatusFilters) -> StatusReport:
    status = _load(bench, names, given, patches=True)
    return status_report(fit_status(status, posting_for(status), bench.store, paths=True))


def export(
    bench: Bench,
    names: Sequence[str],
    given: StatusFilters,
    form: str,
    width: int,
    paint: Callable[[str, str], str],
    output: str | None,
) -> str:
    place = bench.outputs.named(Path(output), "export") if output else None
    status = _load(bench, names, given, patches=form in ("text", "json"))
    text = render(status, bench.store, form, width, paint)
    if place:
        place.write(text)
    return text


def _load(bench: Bench, names: Sequence[str], given: StatusFilters, *, patches: bool) -> Status:
    """A patch is its author's own business, so what is published leaves it out unless asked."""

    def in_sight() -> list[Repro]:
        files = [bench.catalog.find(name) for name in names if os.path.isfile(name)]
        return [*bench.catalog.all(lambda problem: None), *files]

    filters = _filters(names, filled(StatusFilters, given))
    filters = replace(filters, patches=patches or filters.scripts)
    follow_moves(bench.store, bench.catalog, in_sight, bench.progress)
    if given.get("refresh"):
        _refresh(bench, load_status(bench.store, bench.catalog, filters).rows)
    return load_status(bench.store, bench.catalog, filters)


def _refresh(bench: Bench, rows: Sequence[Row]) -> None:
    """Ask GitHub which issues are open. Each answer is stored at once, in case of a limit."""
    from regtrack.tracker.upstream.github import GitHub, Reference, parse_reference

    github = GitHub(bench.settings)
    issues: dict[Reference, set[int]] = {}
    for row in rows:
        if reference := parse_reference(row.repro.header.issue):
            issues.setdefault(reference, set()).add(row.repro_id)
    for reference, repros in issues.items():
        try:
            state = github.issue(reference, comments=False).state
        except InputError as problem:
            bench.progress.warn(problem)
            continue
        for repro in repros:
            bench.store.set_issue_state(repro, state)
