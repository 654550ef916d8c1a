"""regtrack exec"""

from typing import Annotated

import typer

from regtrack.cli import options as opt
from regtrack.cli.context import open_checkout, open_lab, settings_of, variant_of
from regtrack.support.errors import InputError


def execute(
    ctx: typer.Context,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    torch: Annotated[
        str | None, typer.Option(metavar="BUILD", help="The build to run it in.")
    ] = None,
    all_fixes: opt.AllFixes = False,
    fix: opt.Fixes = None,
    patch: opt.Patch = None,
    env: opt.Env = None,
    repo: opt.Repo = None,
    channel: opt.Channel = None,
    python: opt.Python = None,
) -> None:
    """Run any command in a build, attached to the terminal."""
    from regtrack.builds.diffs import read_diff
    from regtrack.execution.local.attached import run_attached
    from regtrack.workflows.refs import resolve_many

    settings = settings_of(ctx)
    variant = variant_of(settings, all_fixes, fix, env)
    diff = read_diff(patch) if patch else None
    with open_lab(settings) as lab:
        candidate, *others = resolve_many(lab, [torch] if torch else [], open_checkout(repo))
        if others:
            raise InputError(f"{torch} is more than one build.", "Name just one.")
        with lab.provider.use(candidate) as build:
            build = diff.lay_over(build, settings.home) if diff else build
            raise typer.Exit(run_attached(settings.home, build, variant, command))
