"""From flags to the objects that commands work with. Heavy imports wait until they are needed."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from regtrack.catalog.folders import Catalog
from regtrack.catalog.header import ENV_NAME
from regtrack.catalog.repro import Repro
from regtrack.cli.console import TerminalProgress, complain, confirm, note
from regtrack.support.errors import InputError
from regtrack.support.settings import Settings, load_settings

if TYPE_CHECKING:
    from regtrack.model.trial import Variant
    from regtrack.upstream.checkout import Checkout
    from regtrack.workflows.lab import Lab


def settings_of(ctx: typer.Context) -> Settings:
    """Any option that is named like a setting is that setting's flag."""
    flags = {**ctx.find_root().params, **{k: v for k, v in ctx.params.items() if k in _LOCAL_FLAGS}}
    flags["repros"], flags["fixes"] = (
        list(flags.get(name) or ()) or None for name in ("repros", "fixes")
    )
    return load_settings(flags)


_LOCAL_FLAGS = ("jobs", "gpus", "timeout", "memory", "channel", "python")


def warn(problem: InputError) -> None:
    complain(problem, "warning")


def chosen_repros(
    settings: Settings, names: Sequence[str] | None, tags: Sequence[str] | None, everything: bool
) -> tuple[list[Repro], list[InputError]]:
    """The repros, and the problems of those that could not be read."""
    if not (names or tags or everything):
        raise InputError("No repro was named.", "Name some, or use --all or --tag.")
    problems: list[InputError] = []
    catalog = Catalog(settings.repros)
    repros = catalog.select(() if everything else names or (), tags or (), problems.append)
    if everything and names:
        repros += [repro for repro in map(catalog.find, names) if repro not in repros]
    for problem in problems:
        warn(problem)
    return repros, problems


def variant_of(
    settings: Settings, all_fixes: bool, names: Sequence[str] | None, env: Sequence[str] | None
) -> "Variant":
    from regtrack.catalog.fixset import select_fixes
    from regtrack.model.trial import Variant

    if all_fixes and names:
        raise InputError("--fixes and --fix exclude each other.", "Give one of them.")
    variables = {}
    for item in env or ():
        name, equals, value = item.partition("=")
        if not equals or not ENV_NAME.fullmatch(name):
            raise InputError(f"--env cannot be {item!r}.", "Write NAME=VALUE.")
        variables[name] = value
    fixes = select_fixes(settings.fixes, names or ()) if all_fixes or names else ()
    return Variant(fixes, variables, named=bool(names))


def open_lab(
    settings: Settings,
    repros: Sequence[Repro] = (),
    sandbox: bool | None = None,
    trust: bool = False,
) -> "Lab":
    from regtrack.workflows.lab import Lab
    from regtrack.workflows.trust import containment

    contained = containment(settings.home, repros, sandbox, trust, note, confirm)
    return Lab(settings, TerminalProgress(), contained)


def open_checkout(path: Path | None) -> "Checkout | None":
    if path is None:
        return None
    from regtrack.upstream.checkout import Checkout

    return Checkout(path)
