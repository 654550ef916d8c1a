"""regtrack explain and compare"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from regtrack.cli import options as opt
from regtrack.cli.console import answer, note
from regtrack.cli.context import session_of, trial_options


@opt.shared(opt.TRIALS)
def explain(
    ctx: typer.Context,
    name: opt.OneRepro,
    start: opt.Start = None,
    end: opt.End = None,
    repo: opt.Repo = None,
    metric: opt.Metric = None,
    budget: opt.OptionalBudget = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.diff", help="Where to save the patch.")
    ] = None,
    as_json: opt.Json = False,
) -> None:
    """Name the functions that fixed or caused a bug.

    Without --start and --end it takes the newest transition of the stored bisection.
    """
    from regtrack.model.results.findings import Explanation
    from regtrack.report.explanation import render_explanation

    session = session_of(ctx)
    data = session.explain(
        name,
        start=start,
        end=end,
        repo=repo,
        metric=metric,
        budget=budget,
        output=output,
        **trial_options(ctx),
    )
    found = answer(data, Explanation, render_explanation, as_json, session.posting)
    if found.patch and not as_json:
        note(f"Wrote {found.patch}")
    raise typer.Exit(0 if found.proven else 1)


@opt.shared(opt.TRIALS)
def compare(
    ctx: typer.Context,
    name: opt.OneRepro,
    torch: opt.Builds = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            "--metric", metavar="NAME", help="Measure only this. A count takes one trial a build."
        ),
    ] = None,
    budget: opt.OptionalBudget = None,
    trace: Annotated[
        Path | None, Option(metavar="FOLDER", help="Keep a TORCH_TRACE log of each, for tlparse.")
    ] = None,
    repo: opt.Repo = None,
    as_json: opt.Json = False,
) -> None:
    """Show what differs between two builds: metrics, breaks, guards, packages and code."""
    from regtrack.model.results.metrics import Comparison
    from regtrack.report.metrics import render_comparison

    session = session_of(ctx)
    data = session.compare(
        name,
        torch=torch,
        metrics=metrics,
        budget=budget,
        trace=trace,
        repo=repo,
        **trial_options(ctx),
    )
    answer(data, Comparison, render_comparison, as_json, session.posting)
