"""Run one trial from start to record."""

import os
import platform
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import msgspec
import psutil

from regtrack.builds import machine
from regtrack.builds.runtime import machine_variables
from regtrack.builds.uv import UvRefusal
from regtrack.catalog.repro import Repro
from regtrack.execution.local.devices import Devices, gpus_needed
from regtrack.execution.local.endings import Report, blames_fork, failure_of, raise_machine_trouble
from regtrack.execution.local.launch import Attempt, Launch, attempt
from regtrack.execution.local.leases import GpuPool
from regtrack.execution.local.parents import WarmParent
from regtrack.model.build import Build
from regtrack.model.failures import Failure
from regtrack.model.trial import BuildInfo, Details, FixResult, Request, Trial
from regtrack.support.errors import InputError, ToolError
from regtrack.support.settings import Settings
from regtrack.support.text import one_line

DEFAULT_TIMEOUT = 600.0


class StoppedError(Exception):
    """The trial was cut short from outside, and says nothing."""


def _check_loaded(build: Build, report: Report) -> None:
    loaded = report.get("torch") or {
        "file": report.get("would_load"),
        "version": build.facts.version,
    }
    expected = os.path.realpath(build.torch_folder / "__init__.py")
    if (
        os.path.realpath(loaded["file"] or "") != expected
        or loaded["version"] != build.facts.version
    ):
        raise ToolError(
            f"The trial loaded torch {loaded['version']} from {loaded['file']},"
            f" not {build.facts.version} from {build.torch_folder}.",
            "Move the script away from any folder or file called torch, and check its env.",
        )


class Runner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.devices = Devices(settings.home)
        self.memory = settings.memory or int(psutil.virtual_memory().total * 0.75)

    @cached_property
    def pool(self) -> GpuPool:
        return GpuPool(machine.gpus, self._settings.gpus, self._settings.home / "locks")

    def timeout(self, repro: Repro) -> float:
        return self._settings.timeout or repro.header.timeout or DEFAULT_TIMEOUT

    @contextmanager
    def _gpus(self, repro: Repro, device: str, stop: threading.Event) -> Iterator[dict[str, str]]:
        if device == "cpu":
            yield {"CUDA_VISIBLE_DEVICES": ""} if self.devices.present else {}
            return
        with self.pool.lease(max(gpus_needed(repro), repro.header.ranks or 1), stop) as gpus:
            # By UUID, since CUDA and nvidia-smi may number GPUs differently.
            yield {"CUDA_VISIBLE_DEVICES": ",".join(gpu.uuid for gpu in gpus)} if gpus else {}

    def run(
        self,
        build: Build,
        request: Request,
        device: str,
        why_cold: str,
        *,
        sandboxed: bool,
        parent: Callable[[], WarmParent],
        stop: threading.Event,
    ) -> tuple[Trial, str]:
        """The trial and its log."""
        repro, home = request.repro, self._settings.home
        trial = Trial(
            repro=repro.name,
            revision=repro.revision,
            build=BuildInfo.of(build),
            variant=request.variant.key,
            asked_device=device,
            device=device,
            started=time.time(),
            duration=0,
            mode="none",
            failure=None,
            details=Details(),
        )
        allowed = len(self.pool.gpus) if self._settings.gpus else None
        unmet, packages = self.devices.unmet(build, repro, device, allowed), None
        if repro.packages and not unmet:
            from regtrack.builds.layers import layer

            try:
                packages = layer(home, build, repro.packages)
            except UvRefusal as error:
                unmet = f"needs {', '.join(repro.packages)}, which cannot be installed: {error}"
        if unmet:
            return msgspec.structs.replace(trial, failure=Failure("unmet", unmet)), ""
        with self._gpus(repro, device, stop) as gpus:
            limits = request.timeout or self.timeout(repro), self.memory
            launch = Launch(home, build, request, device, *limits, gpus, packages, sandboxed)
            if not why_cold:
                done = attempt(launch, parent(), stop)
                lost = done.watched.exits is None or not done.reports[0].get("started")
                if lost or blames_fork(failure_of(done.watched, done.reports, *limits)):
                    why_cold = "the warm parent failed"
            if why_cold and not stop.is_set():
                done = attempt(launch, None, stop)
            if stop.is_set():
                raise StoppedError
        return self._record(trial, launch, done, why_cold), done.watched.log.text()

    def _record(self, trial: Trial, launch: Launch, done: Attempt, why_cold: str) -> Trial:
        first, log = done.reports[0], done.watched.log.text()
        if not any(report.get("started") for report in done.reports):
            reason = done.watched.stopped or one_line(log[-400:], 400) or "no output"
            tip = (
                "Check the trial's env, --timeout and --memory; `regtrack doctor` checks the rest."
            )
            raise ToolError(
                f"{trial.repro} did not start on torch {launch.build.label}: {reason}", tip
            )
        for report in done.reports:
            if report.get("started"):
                _check_loaded(launch.build, report)
        fixes = msgspec.convert(first.get("fixes", ()), tuple[FixResult, ...])
        for fix in fixes:
            if fix.status == "incompatible" and launch.request.variant.named:
                cause = (
                    f"The fix {fix.name} is incompatible with torch {launch.build.label}:"
                    f" {fix.reason}"
                )
                raise InputError(cause, "--fixes applies only those that fit.")
        failure = failure_of(done.watched, done.reports, launch.timeout, launch.memory)
        raise_machine_trouble(failure)
        used_gpu = any(report.get("device") == "cuda" for report in done.reports)
        loaded = first.get("torch", {})
        details = Details(
            device_name=first.get("gpu") or ("" if used_gpu else platform.machine()),
            torch_version=loaded.get("version", ""),
            torch_file=loaded.get("file", ""),
            seed=launch.seed,
            why_cold=why_cold,
            fixes=fixes,
            env=machine_variables() | dict(launch.gpus),
            kept=done.kept,
        )
        return msgspec.structs.replace(
            trial,
            device="cuda" if used_gpu else "cpu",
            duration=done.watched.seconds,
            mode="sandbox" if launch.sandboxed else "cold" if why_cold else "warm",
            failure=failure,
            details=details,
            observed=done.observed,
        )
