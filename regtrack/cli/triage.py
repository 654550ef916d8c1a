"""regtrack triage, reduce, ablate and workaround"""

from typing import Annotated

import msgspec
import typer
from typer import Argument

from regtrack.cli import completion
from regtrack.cli import options as opt
from regtrack.cli.console import answer, note, out, out_json
from regtrack.cli.context import given, session_of
from regtrack.tools.ablate.options import AblateOptions
from regtrack.tools.reduce.options import ReduceOptions
from regtrack.tools.triage.options import TriageOptions
from regtrack.tools.workaround.options import WorkaroundOptions


@opt.shared(opt.of(TriageOptions), opt.TRIALS, opt.CLUSTER)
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
    as_json: opt.Json = False,
) -> None:
    """From a report to a finished comment: reproduce, bisect, reduce, ablate and explain.

    It posts nothing. After Ctrl-C, the same command goes on where it stopped.
    """
    from regtrack.tools.triage.result import Triage, Triages
    from regtrack.tools.triage.view import render_summary

    data = session_of(ctx).triage(sources, **given(ctx, TriageOptions))
    if len(sources) == 1:
        results = [msgspec.convert(data, Triage)]
    else:
        results = msgspec.convert(data, Triages).triages
    if as_json:
        out_json(data)
    else:
        out(results[0].comment if len(sources) == 1 else render_summary(results))
    raise typer.Exit(0 if any(result.reproduced for result in results) else 1)


@opt.shared(opt.of(ReduceOptions), opt.TRIALS)
def reduce(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Write the smallest readable script that shows the same bug."""
    from regtrack.tools.reduce.result import Reduction
    from regtrack.tools.reduce.view import render_reduction

    session = session_of(ctx)
    data = session.reduce(name, **given(ctx, ReduceOptions))
    found = answer(data, Reduction, render_reduction, as_json, session.posting)
    if not as_json:
        note(f"Wrote {found.file}")
    if found.ended == "interrupted":
        raise typer.Exit(130)
    lacks_test = (ctx.params["as_test"] or ctx.params["as_guard"]) and not found.test
    raise typer.Exit(0 if found.confirmed and not lacks_test else 1)


@opt.shared(opt.of(AblateOptions), opt.TRIALS)
def ablate(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Name the lowest layer that fails, and any setting that works around the bug."""
    from regtrack.tools.ablate.result import Ablation
    from regtrack.tools.ablate.view import render_ablation

    session = session_of(ctx)
    data = session.ablate(name, **given(ctx, AblateOptions))
    raise typer.Exit(
        0 if answer(data, Ablation, render_ablation, as_json, session.posting).layer else 1
    )


@opt.shared(opt.of(WorkaroundOptions), opt.TRIALS)
def workaround(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Find the smallest changes that avoid the bug and keep the compiler on."""
    from regtrack.tools.workaround.result import Workarounds
    from regtrack.tools.workaround.view import render_workarounds

    session = session_of(ctx)
    data = session.workaround(name, **given(ctx, WorkaroundOptions))
    found = answer(data, Workarounds, render_workarounds, as_json, session.posting)
    raise typer.Exit(0 if found.edits or found.workarounds or found.fixes or found.release else 1)
