"""The command table and the one error handler."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from regtrack import __version__
from regtrack.cli import (
    bisect,
    builds,
    catalog,
    db,
    doctor,
    execute,
    explain,
    fixes,
    importing,
    run,
    triage,
)
from regtrack.cli.console import complain, note, out
from regtrack.support.errors import RegtrackError, ToolError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        out(f"regtrack {__version__}")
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


app.command("run")(run.run)
app.command("bisect")(bisect.bisect)
app.command("explain")(explain.explain)
app.command("import")(importing.import_issue)
app.command("status")(triage.status)
app.command("export")(triage.export)
app.command("list")(catalog.list_repros)
app.command("show")(catalog.show)
app.command("log")(catalog.log)
app.command("new")(catalog.new)
app.command("exec", context_settings={"allow_interspersed_args": False})(execute.execute)
app.command("fixes")(fixes.fixes)
app.command("doctor")(doctor.doctor)
app.add_typer(builds.app, name="builds")
app.add_typer(db.app, name="db")


def launch() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="regtrack")
    except RegtrackError as error:
        complain(error)
        sys.exit(error.exit_code)
    except OSError as error:
        where = (
            f" ({os.fsdecode(error.filename)})"
            if isinstance(error.filename, str | os.PathLike)
            else ""
        )
        complain(
            ToolError(f"{error.strerror or error}{where}", "Check the disk and its permissions.")
        )
        sys.exit(ToolError.exit_code)
    except KeyboardInterrupt:
        note("Interrupted.")
        sys.exit(130)
