"""regtrack bisect"""

import msgspec
import typer

from regtrack.cli import options as opt
from regtrack.cli.console import out, out_json
from regtrack.cli.context import given, session_of
from regtrack.support.errors import InputError
from regtrack.tracker.bisect.options import BisectOptions


@opt.shared(opt.of(BisectOptions), opt.TRIALS, opt.CLUSTER)
def bisect(ctx: typer.Context, names: opt.Repros = None, as_json: opt.Json = False) -> None:
    """Find when a bug regressed or was fixed, or a number changed.

    By default the range is the last eight minor releases, up to the newest nightly.
    """
    from regtrack.tracker.bisect.metric_result import MetricHistory
    from regtrack.tracker.bisect.metric_view import render_history
    from regtrack.tracker.bisect.view import render_bisection
    from regtrack.tracker.model.bisection import Bisection

    session = session_of(ctx)
    asked = given(ctx, BisectOptions)
    metric = asked["metric"]
    are_several = asked["all"] or asked["tags"] or len(names or ()) > 1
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
            out(f"{text}\n" if are_several else text)
        elif not metric and bisection.ended == "interrupted":
            out_json(data)

    data = session.bisect(names, each=show, **asked)
    if as_json:
        out_json(data)
    transitions = [transition for found in answers for transition in found.transitions]
    for transition in transitions:
        if transition.culprit and transition.culprit.mend:
            raise InputError(transition.culprit.explanation, transition.culprit.mend)
    # A boundary that the budget left unconfirmed is no answer yet.
    cut_short = any(isinstance(found, Bisection) and found.ended != "done" for found in answers)
    raise typer.Exit(0 if transitions and not cut_short else 1)
