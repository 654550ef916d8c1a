"""regtrack bisect"""

from typing import Annotated

import msgspec
import typer
from typer import Option

from regtrack.cli import options as opt
from regtrack.cli.console import out, out_json
from regtrack.cli.context import session_of, trial_options
from regtrack.support.errors import InputError


@opt.shared(opt.TRIALS, opt.CLUSTER)
def bisect(
    ctx: typer.Context,
    names: opt.Repros = None,
    everything: opt.All = False,
    tags: opt.Tags = None,
    start: opt.Start = None,
    end: opt.End = None,
    repo: opt.Repo = None,
    metric: opt.Metric = None,
    threshold: Annotated[
        str, Option(metavar="10%", help="With --metric: the smallest change of interest.")
    ] = "10%",
    budget: Annotated[
        int | None,
        Option(
            min=1, metavar="SECONDS", help="For each repro. [default: none; with --metric 3600]"
        ),
    ] = None,
    package: Annotated[
        str | None, Option(metavar="NAME", help="Search this package's releases, on one --torch.")
    ] = None,
    torch: opt.OneBuild = None,
    confidence: Annotated[float, Option(metavar="P", help="How sure a boundary must be.")] = 0.95,
    repeat: Annotated[
        int,
        Option(min=1, max=10000, metavar="N", help="Passes before any build counts as passing."),
    ] = 1,
    max_repeat: Annotated[
        int, Option(min=1, max=10000, metavar="N", help="Trials of one build before giving up.")
    ] = 100,
    scan: Annotated[bool, Option("--scan", help="Try every build in the range.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Find when a bug regressed or was fixed, or a number changed.

    By default the range is the last eight minor releases, up to the newest nightly.
    """
    from regtrack.model.results.bisection import Bisection
    from regtrack.model.results.metrics import MetricHistory
    from regtrack.report.bisection import render_bisection
    from regtrack.report.metrics import render_history

    session = session_of(ctx)

    answers: list[Bisection | MetricHistory] = []

    def show(data: object) -> None:
        """Print each answer as it comes. That includes one which Ctrl-C has cut short."""
        if metric:
            history = msgspec.convert(data, MetricHistory)
            answers.append(history)
            text = render_history(session.posting.fit_result(history))
        else:
            bisection = msgspec.convert(data, Bisection)
            answers.append(bisection)
            text = render_bisection(session.posting.fit_result(bisection))
        if not as_json:
            out(f"{text}\n" if everything or tags or len(names or ()) > 1 else text)
        elif not metric and bisection.ended == "interrupted":
            out_json(data)

    data = session.bisect(
        names,
        all=everything,
        tags=tags,
        start=start,
        end=end,
        repo=repo,
        metric=metric,
        threshold=threshold,
        budget=budget,
        package=package,
        torch=torch,
        confidence=confidence,
        repeat=repeat,
        max_repeat=max_repeat,
        scan=scan,
        each=show,
        **trial_options(ctx),
    )
    if as_json:
        out_json(data)
    transitions = [transition for found in answers for transition in found.transitions]
    for transition in transitions:
        if transition.culprit and transition.culprit.mend:
            raise InputError(transition.culprit.explanation, transition.culprit.mend)
    # A boundary that the budget left unconfirmed is no answer yet.
    cut_short = any(isinstance(found, Bisection) and found.ended != "done" for found in answers)
    raise typer.Exit(0 if transitions and not cut_short else 1)
