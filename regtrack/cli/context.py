"""From flags to a Session and its options."""

from typing import TYPE_CHECKING

import typer

from regtrack.cli.console import TerminalProgress
from regtrack.support.errors import InputError
from regtrack.support.settings import GRANTS

if TYPE_CHECKING:
    from regtrack.api import Session, TrialOptions

_GLOBAL = ("home", "db", "repros", "fixes")
_LOCAL = ("jobs", "gpus", "timeout", "memory", "channel", "python", "executor", *GRANTS)


def session_of(ctx: typer.Context) -> "Session":
    """An option named like a setting is that setting's flag. It closes with the command."""
    from regtrack.api import Session

    flags = {name: ctx.find_root().params.get(name) for name in _GLOBAL}
    flags |= {name: ctx.params.get(name) for name in _LOCAL}
    session = Session(
        progress=TerminalProgress(),
        sandbox=ctx.params.get("sandbox"),
        trust=ctx.params.get("trust", False),
        **{name: value for name, value in flags.items() if value not in (None, (), [])},
    )
    return ctx.with_resource(session)


def trial_options(ctx: typer.Context) -> "TrialOptions":
    given = ctx.params
    if given.get("all_fixes") and given.get("fix"):
        raise InputError("--fixes and --fix exclude each other.", "Give one of them.")
    for item in (item for item in given.get("env") or () if "=" not in item):
        raise InputError(f"--env cannot be {item!r}.", "Write NAME=VALUE.")
    return {
        "device": str(given.get("device", "auto")),
        "gpu_arch": given.get("gpu_arch"),
        "fixes": given.get("all_fixes") or given.get("fix") or (),
        "env": dict(item.split("=", 1) for item in given.get("env") or ()),
        "oracles": given.get("oracles") or (),
        "packages": given.get("packages") or (),
        "args": ctx.meta.get("script_arguments", ()),
        "cold": given.get("cold", False),
        "signature": given.get("signature"),
    }
