"""regtrack list, show, log, new and forget"""

from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from regtrack.cli import options as opt
from regtrack.cli.console import note, out, out_json, out_table
from regtrack.cli.context import session_of
from regtrack.support.text import counted, one_line, visible
from regtrack.tracker.run.options import RunOptions


@opt.shared(opt.of(RunOptions, "tags"))
def list_repros(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """List the repros."""
    data = session_of(ctx).list(tags=ctx.params["tags"])
    rows = ([r["name"], one_line(r["title"], 80), ", ".join(r["tags"])] for r in data["repros"])
    if as_json:
        return out_json(data)
    out_table(["repro", "title", "tags"], rows)


def show(
    ctx: typer.Context,
    name: opt.OneRepro,
    source: Annotated[bool, Option("--source", help="Print the script instead.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Show a repro's header, findings, revisions and trials."""
    from regtrack.tracker.repros.result import Shown
    from regtrack.tracker.repros.view import about_lines, trial_table

    data = session_of(ctx).show(name)
    if source:
        return out(visible(data["source"]).rstrip("\n"))
    if as_json:
        return out_json(data)
    shown = msgspec.convert(data, Shown)
    out(visible("\n".join(about_lines(shown))) + "\n")
    if not data["trials"]:
        return out("No trials are stored.")
    out_table(*trial_table(shown))
    note(f"A trial's full log: regtrack log {data['trials'][-1]['id']}")


def log(
    ctx: typer.Context,
    number: Annotated[int, Argument(metavar="TRIAL", help="A number from `run` or `show`.")],
    as_json: opt.Json = False,
) -> None:
    """Print a trial's log. With --json, all that is stored of the trial."""
    data = session_of(ctx).log(number)
    if as_json:
        return out_json(data)
    note(
        f"Trial {number}: {data['repro']} on torch {data['torch']}, {data['device']},"
        f" {data['mode']}"
    )
    out(data["log"].rstrip("\n"))


def new(
    ctx: typer.Context,
    name: Annotated[str, Argument(metavar="NAME", help="A name, or a path that ends in .py.")],
    title: Annotated[str, Option(metavar="TEXT", help="What goes wrong.")] = "",
    tags: Annotated[list[str] | None, Option("--tag", metavar="TAG", help="A tag.")] = None,
) -> None:
    """Start a repro in your first repro folder, or else here."""
    out(session_of(ctx).new(name, title=title, tags=tags)["file"])


def forget(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Delete all that is stored of a repro. Its file stays."""
    data = session_of(ctx).forget(name)
    if as_json:
        return out_json(data)
    out(f"Forgot {data['repro']} and its {counted(data['trials'], 'trial')}.")
