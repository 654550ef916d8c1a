"""regtrack doctor"""

import typer

from regtrack.cli import options as opt
from regtrack.cli.console import out_json, out_table
from regtrack.cli.context import settings_of


def doctor(ctx: typer.Context, as_json: opt.Json = False) -> None:
    """Check uv, the compiler, the GPU, the disk and the indexes."""
    from regtrack.workflows.doctor import examine

    checks = examine(settings_of(ctx))
    if as_json:
        out_json({"schema": 1, "checks": [check._asdict() for check in checks]})
    else:
        out_table(["check", "state", "detail"], checks)
    raise typer.Exit(3 if any(check.state == "problem" for check in checks) else 0)
