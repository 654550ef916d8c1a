"""A sweep as one table: for the terminal, and as Markdown, CSV and HTML."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from html import escape

from regtrack.support.markup import csv_table, html_page, plain, safe_url, table
from regtrack.support.text import one_line
from regtrack.tools.sweep.drafts import name_of
from regtrack.tools.sweep.result import Sweep, Swept


def _age(issue: Swept) -> str:
    with suppress(ValueError, TypeError):
        return f"{(datetime.now(UTC) - datetime.fromisoformat(issue.created)).days} d"
    return ""


def _finding(issue: Swept) -> str:
    return (
        "fixed (unconfirmed)" if issue.finding == "fixed" and not issue.closable else issue.finding
    )


def _history(issue: Swept) -> str:
    if issue.fixed_in:
        return f"fixed in {issue.fixed_in}"
    if issue.regressed:
        return f"regressed {issue.regressed}"
    return ", ".join(f"{build} {outcome}" for build, outcome in issue.outcomes.items())


_COLUMNS: dict[str, Callable[[Swept], str]] = {
    "issue": name_of,
    "finding": _finding,
    "device": lambda issue: issue.device,
    "history": _history,
    "duplicates": lambda issue: " ".join(name_of(Swept(source=each)) for each in issue.duplicates),
    "labels": lambda issue: ", ".join(issue.labels),
    "assignee": lambda issue: ", ".join(issue.assignees),
    "age": _age,
    "title": lambda issue: one_line(issue.title, 70),
    "reported": lambda issue: one_line(issue.reported_error, 100),
    "detail": lambda issue: one_line(issue.detail, 300),
    "draft": lambda issue: f"read first: {issue.read_first}" if issue.read_first else "ready",
}


def sweep_table(sweep: Sweep) -> tuple[list[str], list[list[str]]]:
    """The head and the rows, without the columns that are empty."""
    columns = {name: [cell(issue) for issue in sweep.issues] for name, cell in _COLUMNS.items()}
    used = {name: cells for name, cells in columns.items() if any(cells) or name == "issue"}
    return [*used], [[*row] for row in zip(*used.values(), strict=True)]


def render_markdown(sweep: Sweep) -> str:
    head, rows = sweep_table(sweep)
    return table(head, ([plain(cell) for cell in row] for row in rows)) + "\n"


def render_csv(sweep: Sweep) -> str:
    return csv_table(*sweep_table(sweep))


def render_html(sweep: Sweep) -> str:
    head, rows = sweep_table(sweep)
    lines = []
    for issue, row in zip(sweep.issues, rows, strict=True):
        cells = [escape(cell) for cell in row]
        if url := safe_url(issue.source):
            cells[0] = f'<a href="{escape(url)}">{cells[0]}</a>'
        lines.append(cells)
    return html_page(sweep.query, head, lines)


VIEWS = {"md": render_markdown, "csv": render_csv, "html": render_html}
