"""Run trials on this machine: in parallel, and warm where that is safe."""

import threading
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import cached_property
from pathlib import Path

import psutil

from regtrack.support import scratch
from regtrack.support.lanes import end_if_cancelled
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.tracker.builds import machine
from regtrack.tracker.builds.channels import has_code_for
from regtrack.tracker.builds.probe import probe
from regtrack.tracker.builds.runtime import build_environment
from regtrack.tracker.execution.local.leases import GpuPool
from regtrack.tracker.execution.local.parents import Parents
from regtrack.tracker.execution.local.runner import Runner
from regtrack.tracker.execution.local.views import Views
from regtrack.tracker.execution.protocol import Finished
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.machine import TrialHost
from regtrack.tracker.model.request import TrialSpec

_TRIAL_MEMORY = 2 * 2**30  # what one trial or warm parent is assumed to take
_POLL_SECONDS = 0.2


class LocalExecutor:
    """The executor for this machine's cores and GPUs."""

    workers = 1

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self._settings = settings
        self._progress = progress
        self._counts: dict[str, int] = {}
        self._stops: set[threading.Event] = set()
        self._room = max(
            1, min(psutil.virtual_memory().available, machine.memory()) // _TRIAL_MEMORY
        )
        self.width = settings.jobs or min(machine.cores(), self._room)
        # These threads last until the end, since a sandbox dies with the thread that started it.
        self._threads = ThreadPoolExecutor(self.width)
        self._parents = Parents(settings.home, max(self._room // 2, 3))
        self._views = Views(settings.home)
        self._primed: set[Path] = set()
        scratch.sweep(settings.home)

    @cached_property
    def site(self) -> TrialHost:
        return machine.site()

    @cached_property
    def _pool(self) -> GpuPool:
        return GpuPool(
            lambda: machine.hardware().gpus, self._settings.gpus, self._settings.home / "locks"
        )

    def _count(self, build: Build) -> int:
        home = self._settings.home
        facts = probe(
            build.interpreter,
            build_environment(home, build),
            home,
            f"torch {build.version}",
            "--gpus",
        )
        cards = sorted({gpu.capability for gpu in self._pool.gpus if gpu.capability})
        if facts.gpus and not has_code_for(facts.architectures, cards):
            self._progress.say(
                f"warning: torch {build.version} has code for {', '.join(facts.architectures)}, and"
                f" none for this machine's sm_{', sm_'.join(map(str, cards))}."
            )
            return 0
        return min(facts.gpus, self._pool.most or facts.gpus)

    def leases(self, gpus_each: int) -> int:
        return len(self._pool.gpus) // gpus_each

    def gpus(self, build: Build) -> int:
        if build.interpreter not in self._counts:
            self._counts[build.interpreter] = self._count(build) if build.facts.cuda else 0
        return self._counts[build.interpreter]

    def run(self, specs: Sequence[TrialSpec]) -> Generator[Finished, None, None]:
        self._stops.add(stop := threading.Event())
        pool = self._pool if any(spec.device == "cuda" for spec in specs) else None
        runner = Runner(
            self._settings.home, self.site, self._parents, self._views, pool, stop, self._primed
        )
        futures = {self._threads.submit(runner.run, spec): n for n, spec in enumerate(specs)}
        try:
            while futures:
                end_if_cancelled()
                for future in wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done:
                    yield Finished(futures.pop(future), *future.result())
        finally:
            stop.set()
            for future in [future for future in futures if not future.cancel()]:
                future.exception()  # wait for it to end
            self._stops.discard(stop)

    def cool(self) -> None:
        self._parents.close()

    def close(self) -> None:
        for stop in [*self._stops]:
            stop.set()
        self._threads.shutdown()
        self.cool()
