"""regtrack bisect"""

from typing import Annotated, Any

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
        int, Option(min=1, metavar="SECONDS", help="With --metric: the time for repeats.")
    ] = 3600,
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

    def show(found: dict[str, Any]) -> None:
        text = (
            render_history(session.posting.fit_result(msgspec.convert(found, MetricHistory)))
            if metric
            else render_bisection(session.posting.fit_result(msgspec.convert(found, Bisection)))
        )
        out(text + "\n" * bool(everything or tags or len(names or ()) > 1))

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
        each=None if as_json else show,
        **trial_options(ctx),
    )
    if as_json:
        out_json(data)
    transitions = [t for found in data.get("bisections", [data]) for t in found["transitions"]]
    for culprit in (transition["culprit"] for transition in transitions):
        if culprit and culprit["mend"]:
            raise InputError(culprit["explanation"], culprit["mend"])
    raise typer.Exit(0 if transitions else 1)
