"""regtrack db"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regtrack.cli.console import out
from regtrack.cli.context import session_of
from regtrack.support.text import counted, size

app = typer.Typer(
    rich_markup_mode=None, no_args_is_help=True, help="Merge, back up and prune the database."
)


@app.command()
def path(ctx: typer.Context) -> None:
    """Print where the database is."""
    out(str(session_of(ctx).settings.db))


@app.command()
def merge(ctx: typer.Context, sources: Annotated[list[Path], Argument(metavar="FILE...")]) -> None:
    """Add the results of other databases to this one. They are only read."""
    for source, added in zip(sources, session_of(ctx).merge(sources)["added"], strict=True):
        out(f"{source}: {counted(added, 'new trial')}")


@app.command()
def backup(
    ctx: typer.Context,
    target: Annotated[
        Path | None, Argument(metavar="[FILE]", help="By default a dated file beside the database.")
    ] = None,
) -> None:
    """Copy the database safely, even while it is in use."""
    out(session_of(ctx).backup(target)["file"])


@app.command()
def prune(
    ctx: typer.Context,
    older_than: Annotated[
        int, Option(min=0, max=36500, metavar="DAYS", help="Keep all that is newer.")
    ] = 90,
    thin: Annotated[
        bool, Option("--thin", help="Also delete old trials of nightlies on which nothing changed.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old logs and shrink the file. Every transition stays."""
    data = session_of(ctx).prune(older_than=older_than, thin=thin, dry_run=dry_run)
    out(
        f"{'Would delete' if dry_run else 'Deleted'} {counted(data['logs'], 'log')} and"
        f" {counted(data['trials'], 'trial')}; the database takes {size(data['bytes'])}."
    )
