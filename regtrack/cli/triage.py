"""regtrack status and export"""

import shutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from regtrack.catalog.folders import Catalog
from regtrack.cli import options as opt
from regtrack.cli.console import note, out, paint
from regtrack.cli.context import settings_of, warn
from regtrack.support.errors import InputError
from regtrack.support.files import write_whole

if TYPE_CHECKING:
    from regtrack.status.model import Status
    from regtrack.store.store import Store


class Format(StrEnum):
    markdown = "markdown"
    comment = "comment"
    csv = "csv"
    json = "json"
    junit = "junit"
    html = "html"


_SUFFIXES = {".csv": Format.csv, ".json": Format.json, ".xml": Format.junit, ".html": Format.html}
Names = Annotated[
    list[str] | None, Argument(metavar="[REPRO]...", help="By default, all that have results.")
]
States = Annotated[
    list[str] | None,
    Option("--state", metavar="STATE", help="Only repros in this state, such as back-again."),
]
OnDevice = Annotated[
    opt.Device, Option("--device", case_sensitive=False, help="Only this device. auto is all.")
]
Builds = Annotated[
    list[str] | None,
    Option("--torch", metavar="BUILD", help="Only this build, or a range such as 2.10..2.16."),
]
Since = Annotated[
    str | None, Option("--since", metavar="BUILD", help="Only what changed after this build.")
]
Refresh = Annotated[bool, Option("--refresh", help="First ask GitHub which issues are open.")]


@contextmanager
def _loaded(ctx: typer.Context) -> Iterator[tuple["Status", "Store"]]:
    from regtrack.status.loading import Filters, load_status
    from regtrack.store.store import Store

    settings, given = settings_of(ctx), ctx.params
    device = None if given["device"] == "auto" else str(given["device"])
    lists = [given[name] or () for name in ("names", "tags", "states")]
    filters = Filters(lists[0], lists[1], lists[2], device, given["torch"] or (), given["since"])
    catalog = Catalog(settings.repros)
    with closing(Store(settings.db)) as store:
        found = load_status(store, catalog, filters)
        if given["refresh"]:
            from regtrack.workflows.refresh import refresh

            refresh(store, settings, found.rows, warn)
            found = load_status(store, catalog, filters)
        yield found, store


def status(
    ctx: typer.Context,
    names: Names = None,
    tags: opt.Tags = None,
    states: States = None,
    device: OnDevice = opt.Device.auto,
    torch: Builds = None,
    since: Since = None,
    refresh: Refresh = False,
    as_json: opt.Json = False,
) -> None:
    """Show what broke, what can be closed, and each repro's state."""
    with _loaded(ctx) as (found, _):
        if as_json:
            from regtrack.report.records import render_json

            sys.stdout.buffer.write(render_json(found).encode())
        elif found.rows or since:
            from regtrack.report.terminal import render_status

            print(render_status(found, shutil.get_terminal_size().columns, paint))
        else:
            out(
                "No stored result matches."
                if found.columns
                else "No results are stored. Try: regtrack run --all"
            )


def _render(found: "Status", store: "Store", form: Format) -> str:
    if form == Format.html:
        from regtrack.report.page import render_page

        return render_page(found, store)
    from regtrack.report import markdown, records

    if form == Format.comment:
        if len({row.repro_id for row in found.rows}) != 1:
            tip = "Name it, as in: regtrack export REPRO --format comment"
            raise InputError("A comment is about exactly one repro that has results.", tip)
        return markdown.render_comment(found, found.rows, store)
    return {
        Format.markdown: markdown.render_markdown,
        Format.csv: records.render_csv,
        Format.json: records.render_json,
        Format.junit: records.render_junit,
    }[form](found)


def export(
    ctx: typer.Context,
    names: Names = None,
    form: Annotated[
        Format | None,
        Option(
            "--format",
            case_sensitive=False,
            help="[default: by the output's suffix, else markdown]",
        ),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="In place of stdout.")
    ] = None,
    tags: opt.Tags = None,
    states: States = None,
    device: OnDevice = opt.Device.auto,
    torch: Builds = None,
    since: Since = None,
    refresh: Refresh = False,
) -> None:
    """Write the status as Markdown, an issue comment, CSV, JSON, JUnit XML or a web page."""
    form = form or _SUFFIXES.get(output.suffix.lower() if output else "", Format.markdown)
    with _loaded(ctx) as (found, store):
        if output and (output.is_dir() or output.resolve() == store.path.resolve()):
            raise InputError(
                f"{output} is a folder or the database.", "Give --output another file."
            )
        data = _render(found, store, form).encode()
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(data)
    elif output.exists() and not output.is_file():  # a pipe or a device must not be replaced
        output.write_bytes(data)
    else:
        write_whole(output.resolve(), data)
        note(f"Wrote {output}")
