"""regtrack doctor"""

from typing import Annotated

import typer
from typer import Option

from regtrack.cli import options as opt
from regtrack.cli.console import out, out_json, out_table
from regtrack.cli.context import session_of
from regtrack.tracker.run.options import ExecOptions


@opt.shared(opt.of(ExecOptions, "torch"), opt.WHEELS)
def doctor(
    ctx: typer.Context,
    gpu: Annotated[
        bool, Option("--gpu", help="Prove the GPU path with real trials, offline.")
    ] = False,
    as_json: opt.Json = False,
) -> None:
    """Check uv, the compiler, the GPU, the disk and the indexes."""
    from regtrack.support.markup import plain, table

    data = session_of(ctx).doctor(gpu=gpu, torch=ctx.params["torch"])
    head = ["check", "state", "detail"]
    rows = [[check["name"], check["state"], check["detail"]] for check in data["checks"]]
    if as_json:
        out_json(data)
    elif gpu:
        out(table(head, ([plain(cell, 400) for cell in row] for row in rows)))
    else:
        out_table(head, rows)
    raise typer.Exit(3 if any(check["state"] == "problem" for check in data["checks"]) else 0)
