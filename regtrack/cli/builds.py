"""regtrack builds"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regtrack.cli import completion
from regtrack.cli import options as opt
from regtrack.cli.console import answer, out, out_json, out_table
from regtrack.cli.context import session_of
from regtrack.support.text import counted, size

app = typer.Typer(rich_markup_mode=None)
Names = Annotated[list[str], Argument(metavar="BUILD...", autocompletion=completion.builds)]


@app.callback(invoke_without_command=True)
def builds(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """List, add and remove builds of torch."""
    if ctx.invoked_subcommand is None:
        list_builds(ctx, as_json)


@app.command("list")
def list_builds(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """List the cached and registered builds."""
    data = session_of(ctx).builds()
    if as_json:
        return out_json(data)
    rows = [
        [
            build["torch"],
            build["channel"],
            build["python"],
            build["last_used"],
            "yes" if build["in_use"] else "",
            build["interpreter"],
        ]
        for build in data["builds"]
    ]
    if rows:
        out_table(["torch", "channel", "python", "last used", "in use", "interpreter"], rows)
    out(
        f"{counted(len(rows), 'build')}; the cache takes {size(data['bytes'])} of"
        f" {size(data['cap'])}."
    )


@app.command()
@opt.shared(opt.WHEELS, opt.CLUSTER)
def add(ctx: typer.Context, names: Names) -> None:
    """Install builds, or register your own interpreters."""
    session = session_of(ctx)
    for name in names:
        for build in session.add_builds(name)["builds"]:
            out(f"{build['torch']}  {build['interpreter']}")


@app.command()
def remove(ctx: typer.Context, names: Names) -> None:
    """Delete cached builds, or forget registered ones. Their results stay."""
    for build in session_of(ctx).remove_builds(names)["builds"]:
        out(f"{'Forgot' if build['channel'] == 'own' else 'Removed'} {build['torch']}")


@app.command()
def prune(
    ctx: typer.Context,
    max_size: Annotated[
        str | None,
        Option(metavar="SIZE", help="Evict down to this. [default: the cache_size setting]"),
    ] = None,
) -> None:
    """Evict the least recently used builds, and delete leftovers and kept folders."""
    data = session_of(ctx).prune_builds(max_size=max_size)
    for version in data["removed"]:
        out(f"Removed {version}")
    out(f"Freed {size(data['freed'])}; the cache takes {size(data['bytes'])}.")


@app.command()
def containing(
    ctx: typer.Context,
    ref: Annotated[str, Argument(metavar="REF", help="A sha, a tag or pr:NUMBER.")],
    repo: Annotated[Path, Option(metavar="PYTORCH_CHECKOUT", help="A clone of PyTorch.")] = Path(),
    as_json: opt.Json = False,
) -> None:
    """Name the first nightly and release that hold a commit."""
    from regtrack.tracker.upkeep.containing import describe_containing
    from regtrack.tracker.upkeep.result import Containing

    answer(session_of(ctx).containing(ref, repo=repo), Containing, describe_containing, as_json)
