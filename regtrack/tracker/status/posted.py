"""The status as others may see it."""

import json
from dataclasses import replace

import msgspec

from regtrack.support.text import numbered, one_line
from regtrack.tracker.model.posting import ANY_TEXT, Posting
from regtrack.tracker.status.table import Row, Status
from regtrack.tracker.store.store import Store

_LABEL_WIDTH = 60


def posting_for(status: Status) -> Posting:
    """It knows the variables and arguments of every trial that is shown."""
    posting = Posting()
    for row in status.rows:
        for line in row.lines:
            variant = json.loads(line.key or "{}")
            posting.add(row.repro, variant.get("env"), variant.get("args", ()))
    return posting


def _fit_row(row: Row, posting: Posting, store: Store, *, paths: bool) -> Row:
    labels = numbered(one_line(posting.fit(line.variant), _LABEL_WIDTH) for line in row.patched)
    patched = [
        replace(line, variant=label) for line, label in zip(row.patched, labels, strict=True)
    ]
    repro = row.repro
    header = msgspec.structs.replace(
        repro.header, title=posting.fit(repro.header.title), issue=posting.fit(repro.header.issue)
    )
    source = store.source(row.revision) if row.edited else repro.source
    if row.edited:
        posting.add_source(source)
    return replace(
        row,
        name=row.name if paths else posting.fit(row.name),
        argument=row.argument if paths else posting.fit(row.argument),
        repro=replace(repro, header=header),
        source=posting.fit(source),
        patched=patched,
        failure=posting.fit(row.failure),
        signature=posting.fit(row.signature, ANY_TEXT),
        findings=posting.fit_result(row.findings) if row.findings.reduced else row.findings,
    )


def fit_status(status: Status, posting: Posting, store: Store, *, paths: bool) -> Status:
    """With `paths`, repros keep the names by which the user's own commands find them."""
    return replace(status, rows=[_fit_row(row, posting, store, paths=paths) for row in status.rows])
