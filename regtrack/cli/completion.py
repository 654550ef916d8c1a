"""Shell completion of repro names and builds. It asks no index and opens no database."""

import glob
from contextlib import suppress

import typer

from regtrack.cli.context import session_of
from regtrack.support.errors import RegtrackError


def repros(ctx: typer.Context, incomplete: str) -> list[str]:
    names = glob.glob(f"{glob.escape(incomplete)}*.py") + glob.glob(f"{glob.escape(incomplete)}*/")
    with suppress(RegtrackError):
        names += session_of(ctx).repro_names()
    return [name for name in names if name.startswith(incomplete)]


def builds(ctx: typer.Context, incomplete: str) -> list[str]:
    names = ["nightly", "stable", "installed"]
    with suppress(RegtrackError):
        names += session_of(ctx).build_names()
    return [name for name in names if name.startswith(incomplete)]
