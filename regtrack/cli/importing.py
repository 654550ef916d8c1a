"""regtrack import"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regtrack.cli import options as opt
from regtrack.cli.console import out, out_json
from regtrack.cli.context import session_of
from regtrack.cli.run import render


@opt.shared(opt.CONTAINMENT)
def import_issue(
    ctx: typer.Context,
    source: Annotated[
        str, Argument(metavar="SOURCE", help="An issue's URL or number, a file, or - for stdin.")
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE", help="[default: in your first repro folder, or here]"
        ),
    ] = None,
    block: Annotated[
        list[int] | None, Option(metavar="N", help="Take this code block. May be repeated.")
    ] = None,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Accept the packages that it imports.")
    ] = False,
    run: Annotated[
        bool, Option("--run", help="Run it on the reported version and the newest build.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Write a repro from an issue, a saved text or a script."""
    data = session_of(ctx).import_issue(source, output=output, blocks=block or (), yes=yes, run=run)
    if as_json:
        return out_json(data)
    out(data["file"])
    if run:
        render(data["run"])
