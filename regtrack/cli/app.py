"""The command table."""

from typing import Annotated

import typer

from regtrack.cli import (
    bisect,
    builds,
    catalog,
    db,
    doctor,
    explain,
    fixes,
    hunt,
    importing,
    run,
    status,
    sweep,
    triage,
)
from regtrack.cli.console import out
from regtrack.cli.options import WithScriptArguments
from regtrack.support.resources import VERSION

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        out(f"regtrack {VERSION}")
        raise typer.Exit


@app.callback()
def regtrack(
    home: Annotated[
        str | None, typer.Option(metavar="DIR", help="Where builds and results are kept.")
    ] = None,
    db: Annotated[str | None, typer.Option(metavar="FILE", help="The database.")] = None,
    repros: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="A folder of your own repros.")
    ] = None,
    fixes: Annotated[
        list[str] | None,
        typer.Option("--fixes-from", metavar="DIR", help="A folder of your own fixes."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Run, track and bisect PyTorch compiler bugs across nightlies and releases."""


for name, function in (
    ("triage", triage.triage),
    ("sweep", sweep.sweep),
    ("run", run.run),
    ("bisect", bisect.bisect),
    ("reduce", triage.reduce),
    ("ablate", triage.ablate),
    ("workaround", triage.workaround),
    ("explain", explain.explain),
    ("vet", hunt.vet),
    ("compare", explain.compare),
):
    app.command(name, cls=WithScriptArguments)(function)
app.command("hunt")(hunt.hunt)
app.command("import")(importing.import_issue)
app.command("status")(status.status)
app.command("export")(status.export)
app.command("list")(catalog.list_repros)
app.command("show")(catalog.show)
app.command("log")(catalog.log)
app.command("new")(catalog.new)
app.command("forget")(catalog.forget)
app.command("exec", context_settings={"allow_interspersed_args": False})(run.execute)
app.command("post-line", hidden=True, context_settings={"allow_interspersed_args": False})(
    sweep.post_line
)
app.command("doctor")(doctor.doctor)
app.add_typer(fixes.app, name="fixes")
app.add_typer(builds.app, name="builds")
app.add_typer(db.app, name="db")
