"""From flags to a Session and its options."""

from typing import TYPE_CHECKING, Any

import typer

from regtrack.cli.console import TerminalProgress
from regtrack.support.errors import InputError
from regtrack.support.flags import declared
from regtrack.support.settings import GRANTS

if TYPE_CHECKING:
    from regtrack.api import Session
    from regtrack.tracker.model.options import TrialOptions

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


def given(ctx: typer.Context, options: type) -> dict[str, Any]:
    """The keywords for a method of Session that takes these options."""
    own = {key: ctx.params[key] for key in declared(options)}
    return {**trial_options(ctx), **own} if "cold" in options.__annotations__ else own


def trial_options(ctx: typer.Context) -> "TrialOptions":
    flags = ctx.params
    if flags.get("all_fixes") and flags.get("fix"):
        raise InputError("--fixes and --fix exclude each other.", "Give one of them.")
    for item in (item for item in flags.get("env") or () if "=" not in item):
        raise InputError(f"--env cannot be {item!r}.", "Write NAME=VALUE.")
    return {
        "device": str(flags.get("device", "auto")),
        "gpu_arch": flags.get("gpu_arch"),
        "fixes": flags.get("all_fixes") or flags.get("fix") or (),
        "env": dict(item.split("=", 1) for item in flags.get("env") or ()),
        "oracles": flags.get("oracles") or (),
        "packages": flags.get("packages") or (),
        "args": ctx.meta.get("script_arguments", ()),
        "cold": flags.get("cold", False),
        "signature": flags.get("signature"),
    }
