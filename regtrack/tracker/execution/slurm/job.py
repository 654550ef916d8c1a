"""What runs on a compute node. It needs no network, and never opens the database."""

import os
import signal
import time
from contextlib import closing

import msgspec

from regtrack.support.errors import RegtrackError
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.tracker.builds import machine
from regtrack.tracker.execution.local.executor import LocalExecutor
from regtrack.tracker.execution.slurm.tickets import Outcome, Ticket

_GRACE = 3  # seconds in which the signal that ended a trial will have reached us too


def describe_site(ticket: Ticket) -> None:
    ticket.note("site.json", msgspec.json.encode(machine.site()).decode())


def run_tickets(settings: Settings, tickets: list[Ticket]) -> None:
    # Slurm signals every process of a job that it ends. What that does to a trial is no outcome.
    for ending in (signal.SIGTERM, signal.SIGUSR2):
        signal.signal(ending, lambda *_: os._exit(1))
    work = [(ticket, spec) for ticket in tickets if not ticket.outcome and (spec := ticket.spec)]
    with closing(LocalExecutor(settings, Progress())) as executor:
        try:
            for number, trial, log in executor.run([spec for _, spec in work]):
                if trial.failure and trial.failure.kind in ("signal", "exit"):
                    time.sleep(_GRACE)
                work[number][0].answer(Outcome(trial, log))
        except RegtrackError as error:
            time.sleep(_GRACE)
            for ticket, _ in work:
                if not ticket.outcome:
                    ticket.answer(Outcome(error=(type(error).__name__, str(error), error.tip)))
