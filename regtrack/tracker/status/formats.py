"""The status in any of its formats."""

from collections.abc import Callable
from dataclasses import replace

from regtrack.support.errors import InputError
from regtrack.tracker.status.posted import fit_status, posting_for
from regtrack.tracker.status.table import Status
from regtrack.tracker.store.store import Store

FORMATS = ("markdown", "comment", "csv", "json", "junit", "html", "text")


def render(
    status: Status,
    store: Store,
    form: str,
    width: int,
    paint: Callable[[str, str], str],
) -> str:
    """`text` is for the user's own terminal, so repros keep their paths. All else is fit to post.

    Each view is imported when it is wanted, since some take longer to load than to run.
    """
    posting = posting_for(status)
    status = fit_status(status, posting, store, paths=form == "text")
    if form == "text":
        from regtrack.tracker.status.terminal import render_status

        return render_status(status, width, paint) + "\n"
    if form == "html":
        from regtrack.tracker.status.page import render_page

        return render_page(status, store, posting)
    from regtrack.tracker.status import markdown, records

    if form == "comment":
        files = [row for row in status.rows if not row.repro.test]
        if len({row.repro.path for row in status.rows}) == 1:  # the file speaks for its tests
            status = replace(status, rows=files or status.rows)
        if len({row.repro_id for row in status.rows}) != 1:
            tip = "Name it, as in: regtrack export REPRO --format comment"
            raise InputError("A comment is about exactly one repro that has results.", tip)
        return markdown.render_comment(status, store, posting)
    views = {
        "markdown": markdown.render_markdown,
        "csv": records.render_csv,
        "json": records.render_json,
        "junit": records.render_junit,
    }
    if form not in views:
        raise InputError(f"There is no format called {form!r}.", f"They are {', '.join(FORMATS)}.")
    return views[form](status)
