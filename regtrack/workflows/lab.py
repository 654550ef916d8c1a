"""Schedule trials: in parallel, warm where that is safe, each stored as it ends."""

import os
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property

import psutil

from regtrack.builds.cache import sweep_work
from regtrack.builds.provider import Provider
from regtrack.builds.resolver import Resolver
from regtrack.builds.runtime import build_environment
from regtrack.catalog.repro import Repro
from regtrack.execution.local.coldness import why_cold
from regtrack.execution.local.devices import NoGpuError
from regtrack.execution.local.parents import WarmParent
from regtrack.execution.local.runner import Runner
from regtrack.model.build import Build
from regtrack.model.trial import Request, Trial
from regtrack.store.store import Store
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings

_TRIAL_MEMORY = 2 * 2**30  # what one trial or warm parent is assumed to take


class Lab:
    """Everything that one command needs in order to run trials."""

    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        sandboxed: Callable[[Repro], bool] = lambda repro: False,
    ) -> None:
        self.settings, self.progress, self.sandboxed = settings, progress, sandboxed
        self.store = Store(settings.db)
        self.resolver = Resolver(settings, progress)
        self.provider = Provider(settings, progress)
        self.runner = Runner(settings)
        self._parents: dict[tuple[str, str], WarmParent] = {}
        self._lock = threading.Lock()
        self._warned: set[tuple[str, str]] = set()
        (settings.home / "work").mkdir(parents=True, exist_ok=True)
        sweep_work(settings.home)

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        self.cool()
        self.provider.close()
        self.store.close()

    @cached_property
    def _room(self) -> int:
        return max(1, int(psutil.virtual_memory().available // _TRIAL_MEMORY))

    @cached_property
    def jobs(self) -> int:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return self.settings.jobs or min(cores or 1, self._room)

    def require_device(self, device: str, builds: Sequence[str]) -> None:
        """Refuse --device cuda before any download. A user's own build is asked for itself."""
        own = any(os.path.exists(os.path.expanduser(text)) for text in builds)
        if device == "cuda" and not own and not self.runner.devices.present:
            tip = "Use --device cpu; `regtrack doctor` checks the driver."
            raise NoGpuError("CUDA was asked for, but this machine has no usable GPU.", tip)

    def cool(self) -> None:
        """End the warm parents, which frees their builds for eviction."""
        while self._parents:
            self._parents.popitem()[1].close()

    def _parent(self, build: Build, device: str) -> WarmParent:
        with self._lock:
            key = build.key, device
            if key not in self._parents:
                for old in [k for k in self._parents if k[0] != build.key][: -self._room]:
                    self._parents.pop(old).close()
                env = build_environment(self.settings.home, build)
                if device == "cpu" and self.runner.devices.present:
                    env["CUDA_VISIBLE_DEVICES"] = ""
                self._parents[key] = WarmParent(self.settings.home, build, env)
            return self._parents[key]

    def _one(
        self, build: Build, request: Request, device: str, reason: str, stop: threading.Event
    ) -> Trial:
        sandboxed = self.sandboxed(request.repro)
        trial, log = self.runner.run(
            build,
            request,
            device,
            "it is sandboxed" if sandboxed else reason,
            sandboxed=sandboxed,
            parent=lambda: self._parent(build, device),
            stop=stop,
        )
        return trial if request.observe else self.store.add_trial(request.repro, build, trial, log)

    def run(
        self, build: Build, requests: Sequence[Request], *, more_to_come: bool = False
    ) -> Generator[tuple[Request, Trial], None, None]:
        """Yield trials as they end. Closing the generator ends those still running."""
        devices = [self.runner.devices.choose(build, r.repro, r.device) for r in requests]
        reasons = [why_cold(request) for request in requests]
        if reasons.count("") == 1 and not more_to_come:
            reasons = [reason or "a warm parent does not pay for one trial" for reason in reasons]
        plan = list(zip(requests, devices, reasons, strict=True))
        if len(plan) > self.jobs > 1:  # longest first, so that the cores finish together
            plan.sort(key=lambda item: -(self.store.usual_duration(item[0].repro) or 1.0))
        stop = threading.Event()
        pool = ThreadPoolExecutor(self.jobs)
        try:
            futures = {pool.submit(self._one, build, *item, stop): item[0] for item in plan}
            for future in as_completed(futures):
                trial = future.result()
                self._warn(trial)
                yield futures.pop(future), trial
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _warn(self, trial: Trial) -> None:
        for fix in trial.details.fixes:
            if fix.status == "incompatible" and (trial.build.key, fix.name) not in self._warned:
                self._warned.add((trial.build.key, fix.name))
                self.progress.say(
                    f"warning: the fix {fix.name} is incompatible with torch {trial.build.label}"
                    f" and was left out: {fix.reason}"
                )

    def stored(self, slot: str, request: Request, device: str) -> list[Trial]:
        """Earlier runs of this trial, less those cut short by a tighter limit than today's."""
        limits = {"timeout": self.runner.timeout(request.repro), "memory": self.runner.memory}
        return [
            trial
            for trial in self.store.same_trials(request.repro, slot, device, request.variant.key)
            if not trial.failure or trial.failure.limit >= limits.get(trial.failure.kind, 0)
        ]
