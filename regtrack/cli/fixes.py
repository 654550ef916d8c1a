"""regtrack fixes"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from regtrack.cli import options as opt
from regtrack.cli.console import note, out, out_json, out_table
from regtrack.cli.context import session_of
from regtrack.tracker.run.options import RunOptions

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
@opt.shared(
    opt.of(RunOptions, "torch", "tags"),
    {name: opt.TRIALS[name] for name in ("device", "jobs", "trust")},
)
def fixes(ctx: typer.Context, fix: opt.Fixes = None, as_json: opt.Json = False) -> None:
    """Show what each fix does on each build, make one from a diff, or export some.

    With --torch it first runs the trials that are missing. Without, it goes by stored ones.
    """
    if ctx.invoked_subcommand:
        return None
    data = session_of(ctx).fixes(
        fix, **{key: ctx.params[key] for key in ("torch", "tags", "device")}
    )
    if as_json:
        return out_json(data)
    listed = [[each["name"], each["revision"], each["summary"]] for each in data["fixes"]]
    out_table(["fix", "revision", "what it does"], listed)
    if not data["results"]:
        return note("No trials with these fixes are stored. Try: regtrack fixes --torch 2.12")
    rows = []
    for row in data["results"]:
        verdict = row["verdict"] if row["confirmed"] else f"{row['verdict']} (unconfirmed)"
        rows.append([row["fix"], row["torch"], row["device"], verdict, row["detail"]])
    out()
    out_table(["fix", "torch", "device", "verdict", "detail"], rows)


@app.command()
@opt.shared(opt.of(RunOptions, "repo"), opt.WHEELS)
def make(
    ctx: typer.Context,
    patch: Annotated[
        str, Argument(metavar="FILE.diff|pr:N", help="From `explain`, or a pull request.")
    ],
    torch: Annotated[
        str | None,
        Option(
            "--torch", metavar="BUILD", help="A build that it applies to. [default: a cached one]"
        ),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="[default: the diff's]")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE.py",
            help="[default: in your first folder of fixes, or here]",
        ),
    ] = None,
) -> None:
    """Turn a diff into a fix, in your own folder."""
    repo = ctx.params["repo"]
    out(session_of(ctx).make_fix(patch, torch=torch, name=name, output=output, repo=repo)["file"])


@app.command()
def export(
    ctx: typer.Context,
    names: Annotated[
        list[str] | None, Argument(metavar="[FIX]...", help="By default, all.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.py", help="Where to write it.")
    ] = Path("torch_fixes.py"),
) -> None:
    """Write fixes as one file that needs only torch."""
    out(session_of(ctx).export_fixes(names, output=output)["file"])
