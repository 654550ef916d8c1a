"""What an oracle is given, and what the trial asks of it."""

from __future__ import annotations

from typing import Callable, NamedTuple, Protocol

from ..observe.asides import Asides
from ..protocol import Job
from ..report import Report


class Setting(NamedTuple):
    """The trial that an oracle works in."""

    job: Job
    report: Report
    asides: Asides  # where it reports what it sees
    is_users: Callable[[str], bool]  # whether a file is the script's, or one of its modules


class Oracle(Protocol):
    """A check that runs beside a script and must not disturb it."""

    def start(self) -> None:
        """Begin to watch, before the script's own work."""

    def finish(self, ending: BaseException | None) -> None:
        """Report what is left. `ending` is the error that ended the script, if one did."""
