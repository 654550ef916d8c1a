"""Which repros run in the sandbox, and asking before a stranger's code runs outside it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from regtrack.catalog.repro import Repro
from regtrack.execution.local.sandbox import unavailable
from regtrack.support.errors import InputError
from regtrack.support.files import write_whole


def containment(
    home: Path,
    repros: Sequence[Repro],
    sandbox: bool | None,
    trust: bool,
    say: Callable[[str], None],
    ask: Callable[[str], bool],
) -> Callable[[Repro], bool]:
    """Returns the test of whether a repro is to be sandboxed."""
    strangers = [repro for repro in repros if not repro.header.reviewed]
    if not sandbox and not strangers:
        return lambda repro: False
    reason = "--no-sandbox was given" if sandbox is False else unavailable()
    if not reason:
        return lambda repro: bool(sandbox) or not repro.header.reviewed
    if sandbox:
        raise InputError(
            f"There is no sandbox: {reason}.", "Install bubblewrap, or drop --sandbox."
        )
    for repro in strangers:
        say(
            f"{repro.name} was imported and is not reviewed, and it would run uncontained:"
            f" {reason}."
        )
        consent = home / "trusted" / repro.revision
        if trust or consent.exists():
            continue
        if not ask(f"Run {repro.path} with your own rights?"):
            tip = "Read it and delete `reviewed = false` from its header, or pass --trust."
            raise InputError(f"{repro.name} was not run.", tip)
        write_whole(consent, b"")
    return lambda repro: False
