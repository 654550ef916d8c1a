"""regtrack explain"""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from regtrack.catalog.folders import Catalog
from regtrack.cli import options as opt
from regtrack.cli.console import out, out_json
from regtrack.cli.context import open_checkout, open_lab, settings_of
from regtrack.model.signatures import parse_signature
from regtrack.support.errors import InputError


def explain(
    ctx: typer.Context,
    name: opt.OneRepro,
    start: opt.Start = None,
    end: opt.End = None,
    repo: opt.Repo = None,
    budget: Annotated[
        int, Option(min=1, metavar="SECONDS", help="Time for the search of functions.")
    ] = 600,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.diff", help="Where to save the patch.")
    ] = None,
    signature: opt.SignatureText = None,
    device: opt.OnDevice = opt.Device.auto,
    cold: opt.Cold = False,
    jobs: opt.Jobs = None,
    gpus: opt.Gpus = None,
    timeout: opt.Timeout = None,
    memory: opt.Memory = None,
    channel: opt.Channel = None,
    python: opt.Python = None,
    sandbox: opt.Sandbox = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
) -> None:
    """Name the functions that fixed or caused a bug.

    Without --start and --end it takes the newest transition of the stored bisection.
    """
    from regtrack.model.trial import Request
    from regtrack.report.explanation import render_explanation
    from regtrack.workflows.explain import explain as explaining

    if output and output.exists():
        raise InputError(f"{output} exists already.", "Choose another name.")
    settings = settings_of(ctx)
    repro = Catalog(settings.repros).find(name)
    wanted = parse_signature(signature) if signature else None
    request, checkout = Request(repro, device.value, cold=cold), open_checkout(repo)
    with open_lab(settings, [repro], sandbox, trust) as lab:
        lab.require_device(device.value, [text for text in (start, end) if text])
        found = explaining.bisection_for(lab, request, (start, end), wanted, checkout)
        result = explaining.explain(lab, request, found, budget, checkout, output)
    out_json(result) if as_json else out(render_explanation(result, repro.argument))
    raise typer.Exit(0 if result.proven else 1)
