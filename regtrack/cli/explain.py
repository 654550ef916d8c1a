"""regtrack explain and compare"""

import typer

from regtrack.cli import options as opt
from regtrack.cli.console import answer, note
from regtrack.cli.context import given, session_of
from regtrack.tools.explain.options import ExplainOptions
from regtrack.tracker.compare.options import CompareOptions
from regtrack.tracker.run.options import RunOptions


@opt.shared(opt.of(ExplainOptions), opt.TRIALS)
def explain(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Name the functions that fixed or caused a bug.

    Without --start and --end it takes the newest transition of the stored bisection.
    """
    from regtrack.tools.explain.result import Explanation
    from regtrack.tools.explain.view import render_explanation

    session = session_of(ctx)
    data = session.explain(name, **given(ctx, ExplainOptions))
    found = answer(data, Explanation, render_explanation, as_json, session.posting)
    if found.patch and not as_json:
        note(f"Wrote {found.patch}")
    raise typer.Exit(0 if found.proven else 1)


@opt.shared(opt.of(RunOptions, "torch"), opt.of(CompareOptions), opt.TRIALS)
def compare(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Show what differs between two builds: metrics, breaks, guards, packages and code."""
    from regtrack.tracker.compare.result import Comparison
    from regtrack.tracker.compare.view import render_comparison

    session = session_of(ctx)
    data = session.compare(name, torch=ctx.params["torch"], **given(ctx, CompareOptions))
    answer(data, Comparison, render_comparison, as_json, session.posting)
