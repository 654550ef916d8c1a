"""Ask GitHub whether each repro's issue is open or closed."""

from collections.abc import Callable, Sequence

from regtrack.status.model import Row
from regtrack.store.store import Store
from regtrack.support.errors import InputError
from regtrack.support.settings import Settings
from regtrack.upstream.github import GitHub, Reference, parse_reference


def refresh(
    store: Store, settings: Settings, rows: Sequence[Row], warn: Callable[[InputError], None]
) -> None:
    """Each answer is stored as it comes, so a rate limit loses none."""
    github = GitHub(settings)
    issues: dict[Reference, set[int]] = {}
    for row in rows:
        if reference := parse_reference(row.repro.header.issue):
            issues.setdefault(reference, set()).add(row.repro_id)
    for reference, repros in issues.items():
        try:
            state = github.issue(reference, comments=False).state
        except InputError as problem:
            warn(problem)
            continue
        for repro in repros:
            store.set_issue_state(repro, state)
