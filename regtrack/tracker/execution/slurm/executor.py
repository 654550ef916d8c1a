"""Run trials as job arrays. A job that is lost or preempted is submitted again."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import msgspec

from regtrack.support.errors import ToolError
from regtrack.support.files import digest
from regtrack.support.lanes import end_if_cancelled
from regtrack.support.progress import Progress
from regtrack.support.scratch import scratch
from regtrack.support.settings import Settings
from regtrack.support.text import counted
from regtrack.tracker.builds.runtime import machine_variables
from regtrack.tracker.catalog.inputs import unchanged
from regtrack.tracker.execution.protocol import Finished
from regtrack.tracker.execution.slurm import job
from regtrack.tracker.execution.slurm.cluster import Cluster
from regtrack.tracker.execution.slurm.tickets import Ticket, Tickets
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.machine import TrialHost
from regtrack.tracker.model.request import TrialSpec

_POLL = 0.2  # seconds between looks at the files
_ASK_EVERY = 3.0  # and at the queue
_MAX_LOSSES = 4
_SITE_SECONDS = 86400


class SlurmExecutor:
    """The executor that hands each trial to a Slurm job."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self._root = settings.home / "slurm"
        self._cluster = Cluster(settings, self._root / "logs")
        self._resources = ExitStack()
        owner = self._resources.enter_context(scratch(settings.home))
        self._tickets = Tickets(self._root / "tickets", owner.with_name(f"{owner.name}.lock"))
        self._closed = False
        self.workers = settings.slurm_width
        self.width = settings.slurm_width * settings.slurm_cpus

    @cached_property
    def site(self) -> TrialHost:
        """A job looks at a compute node, since wheels are chosen for its GPU and not for ours."""
        settings = self._settings
        key = digest(
            settings.slurm_cluster,
            settings.slurm_partition,
            settings.slurm_gpus,
            settings.slurm_gpu_type,
            settings.slurm_cpus,
            machine_variables(),
        )
        ticket = Ticket(self._root / "sites" / key)
        path = ticket.folder / "site.json"
        if not path.exists() or time.time() - path.stat().st_mtime > _SITE_SECONDS:
            self._progress.say("Asking a compute node what it has")
            path.unlink(missing_ok=True)
            jobs = self._cluster.submit(job.describe_site, [ticket])
            try:
                while not path.exists() and self._cluster.alive(jobs):
                    time.sleep(1)
                ticket.refresh()
            finally:
                self._cluster.cancel([] if path.exists() else jobs)
        if not path.exists():
            raise self._lost(jobs[0])
        return msgspec.json.decode(path.read_bytes(), type=TrialHost)

    def _lost(self, name: str) -> ToolError:
        tip = (
            f"Its log is in {self._cluster.logs}. Nodes need the home, and regtrack's Python,"
            " at the same paths."
        )
        return ToolError(f"Job {name} ended without an answer, and so did any before it.", tip)

    def leases(self, gpus_each: int) -> int:
        return self.workers * (self._settings.slurm_gpus // gpus_each)

    def gpus(self, build: Build) -> int:
        return (
            self._settings.slurm_gpus if build.facts.cuda and self.site.hardware.may_have_gpu else 0
        )

    def _submit(self, work: Iterable[tuple[Ticket, TrialSpec]]) -> None:
        """Each job has trials of one build only, so that it pays for one warm parent."""
        by_build: dict[str, list[Ticket]] = defaultdict(list)
        for ticket, spec in work:
            by_build[spec.build.key].append(ticket)
        packs: list[list[Ticket]] = []
        for tickets in by_build.values():
            count = min(
                math.ceil(len(tickets) / self._settings.slurm_cpus),
                max(self.workers // len(by_build), 1),
            )
            packs += [tickets[start::count] for start in range(count)]
        if packs:
            settings = replace(
                self._settings, jobs=self._settings.jobs or self._settings.slurm_cpus, gpus=None
            )
            names = self._cluster.submit(job.run_tickets, [settings] * len(packs), packs)
            for name, pack in zip(names, packs, strict=True):
                for ticket in pack:
                    ticket.note("job", name)
            self._progress.say(
                f"Submitted {counted(sum(map(len, packs)), 'trial')} as jobs {', '.join(names[:8])}"
            )

    def _issue(self, specs: Sequence[TrialSpec]) -> dict[int, Ticket]:
        tickets = dict(enumerate(self._tickets.issue([*specs])))
        for number, ticket in tickets.items():
            left = ticket.outcome
            if left and not (
                left.trial and unchanged(specs[number].request.repro)(left.trial.inputs)
            ):
                (ticket.folder / "outcome.json").unlink()
        if kept := sum(ticket.outcome is not None for ticket in tickets.values()):
            self._progress.say(
                f"Collecting {counted(kept, 'trial')} that an earlier command left finished"
            )
        return tickets

    def _without_job(self, waiting: Mapping[int, Ticket]) -> list[int]:
        """Those whose job has ended, or that have had none yet."""
        jobs = {number: ticket.job for number, ticket in waiting.items()}
        alive = self._cluster.alive(set(jobs.values()) - {""})
        orphans = [number for number, name in jobs.items() if name not in alive]
        for number in orphans:
            waiting[number].refresh()
        return orphans

    def run(self, specs: Sequence[TrialSpec]) -> Generator[Finished, None, None]:
        waiting = self._issue(specs)
        asked = -math.inf
        losses: Counter[int] = Counter()
        try:
            while waiting and not self._closed:
                end_if_cancelled()
                orphans = []
                # The queue is asked before the files are read, so that no late answer is missed.
                if time.monotonic() - asked > _ASK_EVERY:
                    asked = time.monotonic()
                    orphans = self._without_job(waiting)
                for number, ticket in [*waiting.items()]:
                    if outcome := ticket.outcome:
                        outcome.raise_error()
                        assert outcome.trial
                        losses.clear()  # the cluster works, however often it preempts
                        yield Finished(number, outcome.trial, outcome.log)
                        waiting.pop(number).withdraw()
                orphans = [number for number in orphans if number in waiting]
                losses.update(orphans)
                for number in orphans:
                    if losses[number] > _MAX_LOSSES:
                        raise self._lost(waiting[number].job)
                if lost := sorted({waiting[number].job for number in orphans} - {""}):
                    self._progress.say(f"Lost job {', '.join(lost)}; submitting its trials again")
                self._submit((waiting[number], specs[number]) for number in orphans)
                if waiting:
                    time.sleep(_POLL)
        finally:
            self._cluster.cancel({ticket.job for ticket in waiting.values()} - {""})
            for ticket in waiting.values():
                if not ticket.outcome:
                    ticket.withdraw()

    def cool(self) -> None:
        """Warm parents end with their jobs."""

    def close(self) -> None:
        self._closed = True
        self._resources.close()
