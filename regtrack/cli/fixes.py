"""regtrack fixes"""

import typer

from regtrack.cli import options as opt
from regtrack.cli.console import note, out, out_json, out_table
from regtrack.cli.context import chosen_repros, open_lab, settings_of


def fixes(
    ctx: typer.Context,
    torch: opt.Builds = None,
    fix: opt.Fixes = None,
    tags: opt.Tags = None,
    device: opt.OnDevice = opt.Device.auto,
    jobs: opt.Jobs = None,
    trust: opt.Trust = False,
    as_json: opt.Json = False,
) -> None:
    """Show what each fix does on each build.

    With --torch it first runs the trials that are missing. Without, it goes by stored ones.
    """
    from regtrack.catalog.fixset import select_fixes
    from regtrack.report.fixes import assess, fill_in

    settings = settings_of(ctx)
    chosen = select_fixes(settings.fixes, fix or ())
    repros, _ = chosen_repros(settings, None, tags, True)
    with open_lab(settings, repros if torch else (), None, trust) as lab:
        builds = (
            [fill_in(lab, c, repros, chosen, device.value) for c in lab.resolver.many(torch)]
            if torch
            else None
        )
        rows = assess(lab.store, repros, chosen, builds)
    if as_json:
        listed = [{"name": f.name, "revision": f.revision, "summary": f.summary} for f in chosen]
        return out_json({"schema": 1, "fixes": listed, "results": rows})
    out_table(
        ["fix", "revision", "what it does"], ([f.name, f.revision, f.summary] for f in chosen)
    )
    if not rows:
        return note("No trials with these fixes are stored. Try: regtrack fixes --torch 2.12")
    out()
    out_table(
        ["fix", "torch", "device", "verdict", "detail"],
        ([r.fix, r.torch, r.device, r.verdict, r.detail] for r in rows),
    )
