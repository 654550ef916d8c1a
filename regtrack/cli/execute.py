"""regtrack exec"""

from typing import Annotated

import typer
from typer import Argument

from regtrack.cli import options as opt
from regtrack.cli.context import session_of, trial_options


@opt.shared(opt.VARIANT, opt.WHEELS)
def execute(
    ctx: typer.Context,
    command: Annotated[list[str], Argument(metavar="-- COMMAND...")],
    torch: opt.OneBuild = None,
    patch: opt.Patch = None,
    revert: opt.Revert = None,
    repo: opt.Repo = None,
) -> None:
    """Run any command in a build, attached to the terminal."""
    raise typer.Exit(
        session_of(ctx).exec(
            command, torch=torch, patch=patch, revert=revert, repo=repo, **trial_options(ctx)
        )
    )
