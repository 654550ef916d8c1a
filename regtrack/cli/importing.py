"""regtrack import"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regtrack.catalog.folders import Catalog
from regtrack.catalog.template import create_file
from regtrack.cli import options as opt
from regtrack.cli.console import confirm, note, out
from regtrack.cli.context import open_lab, settings_of
from regtrack.cli.run import render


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
    sandbox: opt.Sandbox = None,
    trust: opt.Trust = False,
) -> None:
    """Write a repro from an issue, a saved text or a script."""
    from regtrack.importing.draft import make_draft, read_report

    settings = settings_of(ctx)
    draft = make_draft(read_report(source, settings), block or ())
    folder = (
        output if output and output.is_dir() else settings.repros[0] if settings.repros else Path()
    )
    path = output if output and not output.is_dir() else folder / f"{draft.name}.py"
    packages, names = draft.packages, ", ".join(draft.packages)
    if packages and not (yes or confirm(f"It imports {names}. Install them when it runs?")):
        draft.notes.append(
            f"warning: It imports {names}. Add them to its dependencies, or import with --yes."
        )
        packages = []
    create_file(path, draft.source(packages))
    for line in draft.notes:
        note(line)
    out(str(path))
    if run:
        from regtrack.workflows.verify import verify

        repro = Catalog(settings.repros).find(str(path.absolute()))
        with open_lab(settings, [repro], sandbox, trust) as lab:
            render(verify(lab, repro))
