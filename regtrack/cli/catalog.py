"""regtrack list, show, log and new"""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Argument, Option

from regtrack.catalog.folders import Catalog
from regtrack.catalog.repro import Repro
from regtrack.catalog.template import new_repro
from regtrack.cli import options as opt
from regtrack.cli.console import note, out, out_json, out_table
from regtrack.cli.context import settings_of, warn
from regtrack.model.signatures import judge
from regtrack.support.text import one_line


def _about(repro: Repro) -> dict[str, Any]:
    header = msgspec.to_builtins(repro.header)
    basics = {"name": repro.name, "title": repro.header.title, "path": str(repro.path)}
    return basics | {"version": repro.header.version, "tags": repro.header.tags} | dict(header)


def list_repros(ctx: typer.Context, tags: opt.Tags = None, as_json: opt.Json = False) -> None:
    """List the repros."""
    repros = Catalog(settings_of(ctx).repros).select((), tags or (), warn)
    if as_json:
        out_json({"schema": 1, "repros": [*map(_about, repros)]})
    else:
        rows = ([r.name, one_line(r.header.title, 80), ", ".join(r.header.tags)] for r in repros)
        out_table(["repro", "title", "tags"], rows)


def show(
    ctx: typer.Context,
    name: opt.OneRepro,
    source: Annotated[bool, Option("--source", help="Print the script instead.")] = False,
    as_json: opt.Json = False,
) -> None:
    """Show a repro's header and history."""
    from contextlib import closing

    from regtrack.model.names import order
    from regtrack.model.trial import describe_variant
    from regtrack.store.store import Store

    settings = settings_of(ctx)
    repro = Catalog(settings.repros).find(name)
    if source:
        return out(repro.source.rstrip("\n"))
    trials, bisections = [], []
    if settings.db.exists():
        with closing(Store(settings.db)) as store:
            trials, bisections = store.history(repro), store.bisections(repro)
    trials.sort(key=lambda trial: order(trial.build.version))
    about = _about(repro) | {"revision": repro.revision}
    if as_json:
        history = [
            msgspec.to_builtins(t) | {"outcome": judge(t.failure, repro.signature)} for t in trials
        ]
        return out_json({"schema": 1, **about, "trials": history, "bisections": bisections})
    for key, value in (about | {"signature": repro.signature or "none"}).items():
        items = [f"{k}={v}" for k, v in value.items()] if isinstance(value, dict) else value
        out(
            f"{key + ':':<16}"
            f" {one_line(', '.join(items) if isinstance(items, list | tuple) else str(items), 300)}"
        )
    for found in bisections[0]["transitions"] if bisections else ():
        out(f"{'bisected:':<16} {found['kind']} from {found['before']} to {found['after']}")
    out()
    if not trials:
        return out("No trials are stored.")
    rows = (
        [
            str(trial.id),
            trial.build.label,
            trial.device,
            describe_variant(trial.variant) or "stock",
            "current" if trial.revision == repro.revision else trial.revision[:8],
            judge(trial.failure, repro.signature),
            one_line(trial.failure.summary(), 90) if trial.failure else "",
        ]
        for trial in trials
    )
    out_table(["trial", "torch", "device", "with", "revision", "outcome", "failure"], rows)
    note(f"A trial's full log: regtrack log {trials[-1].id}")


def log(
    ctx: typer.Context,
    number: Annotated[int, Argument(metavar="TRIAL", help="A number from `run` or `show`.")],
    as_json: opt.Json = False,
) -> None:
    """Print a trial's log. With --json, all that is stored of the trial."""
    from contextlib import closing

    from regtrack.store.store import Store

    with closing(Store(settings_of(ctx).db)) as store:
        trial, text = store.trial(number), store.log(number)
        if as_json:
            stored = {"log": text, "source": store.source(trial.revision)}
            return out_json({"schema": 1, **msgspec.to_builtins(trial), **stored})
    note(
        f"Trial {number}: {trial.repro} on torch {trial.build.label}, {trial.device}, {trial.mode}"
    )
    out(text.rstrip("\n"))


def new(
    ctx: typer.Context,
    name: Annotated[str, Argument(metavar="NAME", help="A name, or a path that ends in .py.")],
    title: Annotated[str, Option(metavar="TEXT", help="What goes wrong.")] = "",
    tags: Annotated[list[str] | None, Option("--tag", metavar="TAG", help="A tag.")] = None,
) -> None:
    """Start a repro in your first repro folder, or else here."""
    folders = settings_of(ctx).repros
    path = new_repro(name, folders[0] if folders else Path(), title, tags or [])
    out(str(path))
