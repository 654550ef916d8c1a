"""regtrack hunt and vet"""

import msgspec
import typer

from regtrack.cli import options as opt
from regtrack.cli.console import answer, out, out_json, out_table
from regtrack.cli.context import given, session_of
from regtrack.tools.hunt.options import HuntOptions
from regtrack.tools.vet.options import VetOptions

_INTERRUPTED = 130
_OWN = ("signature", "oracles", "cold", "packages", *opt.CONTAINMENT)  # to a user's script
_TRIALS = {name: option for name, option in opt.TRIALS.items() if name not in _OWN}


@opt.shared(opt.of(HuntOptions), _TRIALS)
def hunt(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Find new bugs of unbacked sizes, in programs made from torch's own operator samples.

    It files nothing. A second hunt goes on from the first, and reports only what is new.
    """
    from regtrack.tools.hunt.result import Hunt
    from regtrack.tools.hunt.view import closing_words, hunt_table

    data = session_of(ctx).hunt(**given(ctx, HuntOptions))
    found = msgspec.convert(data, Hunt)
    if as_json:
        out_json(data)
    else:
        if found.findings:
            out_table(*hunt_table(found))
        out(closing_words(found))
    raise typer.Exit(_INTERRUPTED if found.ended == "interrupted" else 0)


@opt.shared(
    opt.of(VetOptions), {name: each for name, each in opt.TRIALS.items() if name != "all_fixes"}
)
def vet(ctx: typer.Context, name: opt.OneRepro, as_json: opt.Json = False) -> None:
    """Judge a patch or a fix: on the repro, on its siblings, and on what passes without it."""
    from regtrack.tools.vet.result import Vetting
    from regtrack.tools.vet.view import render_vetting

    session = session_of(ctx)
    data = session.vet(name, **given(ctx, VetOptions))
    found = answer(data, Vetting, render_vetting, as_json, session.posting)
    raise typer.Exit(0 if found.verdict == "whole" else 1)
