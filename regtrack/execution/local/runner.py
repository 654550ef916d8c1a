"""Run one trial from start to record."""

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import msgspec

from regtrack.execution.local.coldness import why_cold
from regtrack.execution.local.endings import blames_fork, failure_of, raise_machine_trouble
from regtrack.execution.local.inputs import inputs_of
from regtrack.execution.local.launch import Attempt, attempt
from regtrack.execution.local.leases import GpuPool
from regtrack.execution.local.parents import Parents
from regtrack.execution.local.priming import primer
from regtrack.execution.local.reports import Report
from regtrack.execution.local.views import View, Views
from regtrack.model.build import Build
from regtrack.model.devices import gpus_needed
from regtrack.model.machine import Site
from regtrack.model.measurements import reported_in, with_limits
from regtrack.model.request import TrialSpec
from regtrack.model.trial import Details, Trial
from regtrack.support.errors import InputError, ToolError
from regtrack.support.files import locked
from regtrack.support.text import one_line


class StoppedError(Exception):
    """The trial was cut short from outside, and says nothing."""


def _check_loaded(build: Build, report: Report) -> None:
    file = report.torch.file if report.torch else report.would_load
    version = report.torch.version if report.torch else build.facts.version
    expected = os.path.realpath(build.torch_folder / "__init__.py")
    if os.path.realpath(file or "") != expected or version != build.facts.version:
        raise ToolError(
            f"The trial loaded torch {version} from {file},"
            f" not {build.facts.version} from {build.torch_folder}.",
            "Move the script away from any folder or file called torch, and check its env.",
        )


def _check(spec: TrialSpec, done: Attempt) -> None:
    """Raise if it was not the trial that was asked for."""
    watched, label = done.watched, spec.build.label
    if watched.refused:
        cause = (
            f"The files beside {spec.request.repro.name} cannot be protected: {watched.refused}."
        )
        raise ToolError(cause, "Nothing ran. Move the script to a folder of its own.")
    silenced = watched.spoke and watched.exits is None
    if not silenced and not any(r.started or r.malformed or r.ended for r in done.reports):
        reason = watched.stopped or one_line(watched.log.text()[-400:], 400) or "no output"
        tip = "Check the trial's env, --timeout and --memory; `regtrack doctor` checks the rest."
        raise ToolError(f"{spec.request.repro.name} did not start on torch {label}: {reason}", tip)
    for report in done.reports:
        if report.started and not report.malformed:
            _check_loaded(spec.build, report)
    for fix in done.reports[0].fixes:
        if fix.status == "incompatible" and spec.request.variant.named:
            cause = f"The fix {fix.name} is incompatible with torch {label}: {fix.reason}"
            raise InputError(cause, "--fixes applies only those that fit.")


class Runner:
    def __init__(
        self,
        home: Path,
        site: Site,
        parents: Parents,
        views: Views,
        pool: GpuPool | None,
        stop: threading.Event,
    ) -> None:
        self._home = home
        self._site = site
        self._parents = parents
        self._views = views
        self._pool = pool
        self._stop = stop
        self._hidden = {"CUDA_VISIBLE_DEVICES": ""} if site.hardware.may_have_gpu else {}

    @contextmanager
    def _gpus(self, spec: TrialSpec) -> Iterator[dict[str, str]]:
        if spec.device == "cpu" or self._pool is None:
            yield self._hidden
            return
        with self._pool.lease(gpus_needed(spec.request.repro), self._stop) as gpus:
            yield self._pool.variables(gpus)

    def _prime(self, spec: TrialSpec) -> None:
        if (found := primer(spec)) and not found[1].exists():
            with locked(found[1].with_suffix(".lock")):
                if not found[1].exists():
                    attempt(
                        self._home, *self._views.choose(found[0]), self._hidden, None, self._stop
                    )
                    found[1].touch()

    def _warm(self, spec: TrialSpec, view: View, gpus: Mapping[str, str]) -> tuple[Attempt, str]:
        """The attempt, and why it must be made again cold, if it must."""
        parent = self._parents.get(spec, self._hidden if spec.device == "cpu" else {})
        done = attempt(self._home, spec, view, gpus, parent, self._stop)
        first = done.reports[0]
        lost = (
            first.needs_cold or done.watched.exits is None or not (first.started or first.malformed)
        )
        if lost or blames_fork(failure_of(done.watched, done.reports, spec.timeout, spec.memory)):
            return done, first.needs_cold or "the warm parent failed"
        return done, "its random numbers must match eager's" * self._only_dropout(done)

    def run(self, spec: TrialSpec) -> tuple[Trial, str]:
        """The trial and its log."""
        spec, view = self._views.choose(spec)
        started, reason = time.time(), why_cold(spec)
        if spec.device == "cuda" and self._pool and self._pool.sliced:
            reason = reason or "torch starts the driver to count MIG slices"
        self._prime(spec)
        with self._gpus(spec) as gpus:
            done = None
            if not reason:
                done, reason = self._warm(spec, view, gpus)
            if reason and not self._stop.is_set() and not (done and self._only_dropout(done)):
                done = attempt(self._home, spec, view, gpus, None, self._stop)
            if done and not self._stop.is_set() and self._only_dropout(done):
                done = attempt(self._home, spec, view, gpus, None, self._stop, fallback_random=True)
            if done is None or self._stop.is_set():
                raise StoppedError
        trial = self._record(spec, done, reason, gpus)
        opened = done.watched.opened if view.complete else None
        inputs = inputs_of(spec, done.reports, opened, started)
        trial = msgspec.structs.replace(trial, started=started, inputs=inputs)
        return trial, done.watched.log.text()

    @staticmethod
    def _only_dropout(done: Attempt) -> bool:
        return any(r.retry for r in done.reports) and not any(
            r.chain or r.asides for r in done.reports
        )

    def _record(
        self, spec: TrialSpec, done: Attempt, reason: str, gpus: Mapping[str, str]
    ) -> Trial:
        first, reports, repro = done.reports[0], done.reports, spec.request.repro
        failure = failure_of(done.watched, reports, spec.timeout, spec.memory)
        unreviewed = next((report.unreviewed for report in reports if report.unreviewed), "")
        raise_machine_trouble(failure, done.watched)
        if not (unreviewed and spec.containment == "watch"):
            _check(spec, done)
        measurements = msgspec.structs.replace(
            first.measurements, own=reported_in(done.watched.log.text())
        )
        gpu = next((report.gpu for report in reports if report.gpu), "")
        # It may fail before its first allocation, and a crash leaves no word.
        meant = (
            spec.device == "cuda"
            and failure
            and re.search(r"(?i)cuda|REGTRACK_DEVICE", repro.source)
        )
        details = Details(
            device_name=gpu
            or (self._site.machine.gpu if meant else self._site.machine.architecture),
            torch_version=first.torch.version if first.torch else "",
            torch_file=first.torch.file if first.torch else "",
            seed=done.seed,
            why_cold=reason,
            fixes=first.fixes,
            env=self._site.variables | dict(gpus),
            kept=done.kept,
            notes=tuple(first.notes[:10]),
            unreviewed=unreviewed * (spec.containment == "watch"),
        )
        return msgspec.structs.replace(
            Trial.of(
                spec, self._site.machine, with_limits(failure, repro.header.limits, measurements)
            ),
            device="cuda" if gpu or meant else "cpu",
            duration=done.watched.seconds,
            mode="sandbox" if spec.containment == "sandbox" else "cold" if reason else "warm",
            details=details,
            measurements=measurements,
            observed=first.observed,
        )
