"""regtrack triage, reduce, ablate and workaround"""

from pathlib import Path
from typing import Annotated

import msgspec
import typer
from typer import Argument, Option

from regtrack.cli import completion
from regtrack.cli import options as opt
from regtrack.cli.console import answer, note, out, out_json
from regtrack.cli.context import session_of, trial_options


@opt.shared(opt.TRIALS, opt.CLUSTER)
def triage(
    ctx: typer.Context,
    sources: Annotated[
        list[str],
        Argument(
            metavar="SOURCE...",
            help="An issue's URL or number, a saved text, or a repro.",
            autocompletion=completion.repros,
        ),
    ],
    start: opt.Start = None,
    end: opt.End = None,
    budget: opt.Budget = 1800,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="[default: triage-NAME]")
    ] = None,
    yes: Annotated[
        bool, Option("--yes", "-y", help="Accept the packages that it imports.")
    ] = False,
    repo: opt.Repo = None,
    as_json: opt.Json = False,
) -> None:
    """From a report to a finished comment: reproduce, bisect, reduce, ablate and explain.

    It posts nothing. After Ctrl-C, the same command goes on where it stopped.
    """
    from regtrack.model.results.triage import Triage, Triages
    from regtrack.report.triage import render_summary

    session = session_of(ctx)
    data = session.triage(
        sources,
        start=start,
        end=end,
        budget=budget,
        output=output,
        yes=yes,
        repo=repo,
        **trial_options(ctx),
    )
    if len(sources) == 1:
        results = [msgspec.convert(data, Triage)]
    else:
        results = msgspec.convert(data, Triages).triages
    if as_json:
        out_json(data)
    else:
        out(results[0].comment if len(sources) == 1 else render_summary(results))
    raise typer.Exit(0 if any(result.reproduced for result in results) else 1)


@opt.shared(opt.TRIALS)
def reduce(
    ctx: typer.Context,
    name: opt.OneRepro,
    torch: opt.OneBuild = None,
    good: Annotated[
        str | None,
        Option(
            metavar="BUILD",
            help="A build on which it must keep passing. [default: from stored results]",
            autocompletion=completion.builds,
        ),
    ] = None,
    budget: opt.Budget = 600,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="[default: NAME_reduced.py]")
    ] = None,
    as_test: Annotated[
        bool, Option("--as-test", help="Write it as a test method for PyTorch's own suite.")
    ] = False,
    as_guard: Annotated[
        bool, Option("--as-guard", help="Write it as a pytest test that needs no regtrack.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Write the smallest readable script that shows the same bug."""
    from regtrack.model.results.findings import Reduction
    from regtrack.report.findings import render_reduction

    session = session_of(ctx)
    data = session.reduce(
        name,
        torch=torch,
        good=good,
        budget=budget,
        output=output,
        as_test=as_test,
        as_guard=as_guard,
        **trial_options(ctx),
    )
    found = answer(data, Reduction, render_reduction, as_json, session.posting)
    if not as_json:
        note(f"Wrote {found.file}")
    if found.ended == "interrupted":
        raise typer.Exit(130)
    lacks_test = (as_test or as_guard) and not found.test
    raise typer.Exit(0 if found.confirmed and not lacks_test else 1)


@opt.shared(opt.TRIALS)
def ablate(
    ctx: typer.Context,
    name: opt.OneRepro,
    torch: opt.OneBuild = None,
    budget: opt.OptionalBudget = None,
    as_json: opt.Json = False,
) -> None:
    """Name the lowest layer that fails, and any setting that works around the bug."""
    from regtrack.model.results.findings import Ablation
    from regtrack.report.findings import render_ablation

    session = session_of(ctx)
    data = session.ablate(name, torch=torch, budget=budget, **trial_options(ctx))
    raise typer.Exit(
        0 if answer(data, Ablation, render_ablation, as_json, session.posting).layer else 1
    )


@opt.shared(opt.TRIALS)
def workaround(
    ctx: typer.Context,
    name: opt.OneRepro,
    torch: opt.OneBuild = None,
    budget: opt.Budget = 900,
    as_json: opt.Json = False,
) -> None:
    """Find the smallest changes that avoid the bug and keep the compiler on."""
    from regtrack.model.results.workarounds import Workarounds
    from regtrack.report.workarounds import render_workarounds

    session = session_of(ctx)
    data = session.workaround(name, torch=torch, budget=budget, **trial_options(ctx))
    found = answer(data, Workarounds, render_workarounds, as_json, session.posting)
    raise typer.Exit(0 if found.workarounds or found.fixes or found.release else 1)
