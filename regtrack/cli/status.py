"""regtrack status and export"""

import shutil
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regtrack.cli import completion
from regtrack.cli import options as opt
from regtrack.cli.console import note, out_json, paint
from regtrack.cli.context import session_of
from regtrack.support.errors import InputError
from regtrack.tracker.model.devices import Device
from regtrack.tracker.status.options import StatusFilters


class Format(StrEnum):
    """A value of `export --format`."""

    markdown = "markdown"
    comment = "comment"
    csv = "csv"
    json = "json"
    junit = "junit"
    html = "html"


_SUFFIXES = {".csv": Format.csv, ".json": Format.json, ".xml": Format.junit, ".html": Format.html}
Names = Annotated[
    list[str] | None,
    Argument(
        metavar="[REPRO]...",
        help="By default, all that have results.",
        autocompletion=completion.repros,
    ),
]
OnDevice = Annotated[
    Device, Option("--device", case_sensitive=False, help="Only this device. auto is all.")
]
_FILTERS = opt.of(StatusFilters) | {"device": (OnDevice, Device.AUTO)}


@opt.shared(_FILTERS)
def status(ctx: typer.Context, names: Names = None, as_json: opt.Json = False) -> None:
    """Show what broke, what can be closed, and each repro's state."""
    filters = {name: ctx.params[name] for name in _FILTERS}
    session = session_of(ctx)
    if as_json:
        return out_json(session.status(names, **filters))
    width = shutil.get_terminal_size().columns
    sys.stdout.write(session.export(names, format="text", width=width, paint=paint, **filters))


@opt.shared(_FILTERS)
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
    operators: Annotated[
        bool, Option("--operators", help="Which operators take unbacked sizes, from `hunt`.")
    ] = False,
) -> None:
    """Write the status as Markdown, an issue comment, CSV, JSON, JUnit XML or a web page."""
    form = form or _SUFFIXES.get(output.suffix.lower() if output else "", Format.markdown)
    session = session_of(ctx)
    if output and (output.is_dir() or output.resolve() == session.settings.db.resolve()):
        raise InputError(f"{output} is a folder or the database.", "Give --output another file.")
    filters = {name: ctx.params[name] for name in (*_FILTERS, "operators")}
    if output is None or str(output) == "-":
        sys.stdout.buffer.write(session.export(names, format=form, **filters).encode())
    elif output.exists() and not output.is_file():  # a pipe or a device
        output.write_bytes(session.export(names, format=form, **filters).encode())
    else:
        session.export(names, format=form, output=output, **filters)
        note(f"Wrote {output}")
