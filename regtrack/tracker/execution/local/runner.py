"""Run one trial from start to record."""

import os
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from regtrack.support.errors import InputError, NotStartedError, ToolError
from regtrack.support.files import locked
from regtrack.support.text import one_line
from regtrack.tracker.execution.local.endings import (
    blames_fork,
    failure_of,
    raise_hook_trouble,
    raise_machine_trouble,
    speed_up_failed,
)
from regtrack.tracker.execution.local.inputs import inputs_of
from regtrack.tracker.execution.local.launch import Attempt, Manner, attempt
from regtrack.tracker.execution.local.leases import GpuPool
from regtrack.tracker.execution.local.parents import Parents
from regtrack.tracker.execution.local.priming import primer
from regtrack.tracker.execution.local.reports import RankReport
from regtrack.tracker.execution.local.views import Views
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import grave_links, is_grave, text_of
from regtrack.tracker.model.machine import TrialHost
from regtrack.tracker.model.measurements import reported_in, with_limits
from regtrack.tracker.model.needs import gpus_needed
from regtrack.tracker.model.request import TrialSpec
from regtrack.tracker.model.signatures import DEVICE_FAULT
from regtrack.tracker.model.trial import Details, Trial
from regtrack.worker.hooking import FAILED
from regtrack.worker.protocol import VERSION as WORKER_VERSION


class StoppedError(Exception):
    """The trial was cut short from outside, and says nothing."""


def _check_loaded(build: Build, report: RankReport) -> None:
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
    watched = done.watched
    label = spec.build.label
    if watched.refused:
        cause = (
            f"The files beside {spec.request.repro.name} cannot be protected: {watched.refused}."
        )
        raise ToolError(cause, "Nothing ran. Move the script to a folder of its own.")
    silenced = watched.spoke and watched.exits is None
    if not silenced and not any(r.started or r.malformed or r.ended for r in done.reports):
        reason = watched.stopped or one_line(watched.log.text()[-400:], 400) or "no output"
        tip = "Check the trial's env, --timeout and --memory; `regtrack doctor` checks the rest."
        cause = f"{spec.request.repro.name} did not start on torch {label}: {reason}"
        raise NotStartedError(cause, tip)
    for report in done.reports:
        if report.started and not (report.malformed or spec.request.plain):
            _check_loaded(spec.build, report)
    for fix in done.reports[0].fixes:
        if fix.status == "incompatible" and spec.request.variant.named:
            cause = f"The fix {fix.name} is incompatible with torch {label}: {fix.reason}"
            raise InputError(cause, "--fixes applies only those that fit.")


def _of_kernels(reports: list[RankReport]) -> list[str]:
    """A note on how far a simulated trial went."""
    if reason := max(report.kernel_not_run for report in reports):
        return [f"{reason}, so it is evidence only of errors in compiling"]
    ran = any(report.kernel_ran for report in reports)
    return ["its kernels were compiled, and ran in the simulation"] if ran else []


def _device_used(spec: TrialSpec, gpu: str) -> str:
    """A script may stay on the CPU when it is given a GPU, or find one when it is not."""
    if not gpu:
        return "cpu"
    return "cuda" if spec.device == "cpu" else spec.device


def _mode(spec: TrialSpec, why_cold: str) -> str:
    if spec.request.plain:
        return "plain"
    if spec.containment == "sandbox":
        return "sandbox"
    return "cold" if why_cold else "warm"


class Runner:
    """Makes as many attempts at a trial as it takes to get one that counts."""

    def __init__(
        self,
        home: Path,
        site: TrialHost,
        parents: Parents,
        views: Views,
        pool: GpuPool | None,
        stop: threading.Event,
        primed: set[Path],
    ) -> None:
        self._home = home
        self._site = site
        self._parents = parents
        self._views = views
        self._pool = pool
        self._stop = stop
        self._primed = primed
        self._hidden = {"CUDA_VISIBLE_DEVICES": ""} if site.hardware.may_have_gpu else {}

    @contextmanager
    def _gpus(self, spec: TrialSpec) -> Iterator[dict[str, str]]:
        if spec.device == Device.CUDA_SIM:
            yield {"CUDA_VISIBLE_DEVICES": "0"}  # the stand-in runtime hides any real one
            return
        if spec.device == "cpu" or self._pool is None:
            yield self._hidden
            return
        with self._pool.lease(gpus_needed(spec.request.repro), self._stop) as gpus:
            yield self._pool.variables(gpus)

    def _attempt(self, spec: TrialSpec, manner: Manner) -> Attempt:
        done = attempt(self._home, spec, manner, self._stop)
        if self._stop.is_set():
            raise StoppedError
        return done

    def _prime(self, spec: TrialSpec) -> None:
        found = primer(spec)
        if found is None or found[1].exists():
            return
        ours, mark = found
        with locked(mark.with_suffix(".lock")):
            if not mark.exists() and mark not in self._primed:
                self._primed.add(mark)  # one that fails is tried again by the next command
                ours, view = self._views.choose(ours)
                done = self._attempt(ours, Manner(view, self._hidden))
                if failure_of(ours, done.watched, done.reports) is None:
                    mark.touch()

    def _warm(self, spec: TrialSpec, manner: Manner) -> tuple[Attempt, str]:
        """The attempt, and why it must be made again cold, if it must."""
        parent = self._parents.get(spec, {} if spec.device == "cuda" else dict(manner.gpus))
        done = self._attempt(spec, replace(manner, parent=parent))
        first = done.reports[0]
        lost = done.watched.exits is None or not (first.started or first.malformed)
        if first.needs_cold or lost or blames_fork(failure_of(spec, done.watched, done.reports)):
            return done, first.needs_cold or "the warm parent failed"
        return done, ""

    def _warm_or_cold(self, spec: TrialSpec, manner: Manner, reason: str) -> tuple[Attempt, str]:
        """`reason` is why it must be cold, if it must. That is also returned."""
        if not reason:
            done, reason = self._warm(spec, manner)
        if reason:
            done = self._attempt(spec, manner)
        return done, reason

    def _attempts(self, spec: TrialSpec, manner: Manner, reason: str) -> tuple[Attempt, str]:
        """The attempt that counts, and why that was cold."""
        done, reason = self._warm_or_cold(spec, manner, reason)
        if speed_up_failed(done.reports):
            faults = {name: why for report in done.reports for name, why in report.faults.items()}
            manner = replace(manner, speedups=False)
            reason = "a speed-up failed"
            done = self._attempt(spec, manner)
            done.reports[0].hooks |= dict.fromkeys(faults, FAILED)
        objected = any(r.chain or any(map(is_grave, r.asides)) for r in done.reports)
        if not objected and any(report.retry for report in done.reports):
            again, why = self._warm_or_cold(spec, replace(manner, retry="same draws"), reason)
            ending = failure_of(spec, again.watched, again.reports)
            if ending is None or ending.kind == "aside":
                manner = replace(manner, retry="same draws")
                done = again
                reason = why
            else:  # that setting is ours, so its failure is not the script's
                note = "its random values could not be compared, since fallback_random fails"
                done.reports[0].notes.append(note)
        if not objected:
            self._weigh_rounding(spec, manner, done.reports[0])
        return done, reason

    def _weigh_rounding(self, spec: TrialSpec, manner: Manner, report: RankReport) -> None:
        """Where a report is about a difference, even a small one is worth a note."""
        if not report.rounding or spec.request.repro.header.symptom != "wrong-value":
            return
        text = report.rounding.text
        if report.rounding.low_precision and not spec.experiment:
            again = self._attempt(spec, replace(manner, retry="same casts")).reports[0]
            if again.finished and not (again.chain or again.asides or again.unjudged):
                verb = "leaves a difference" if again.rounding else "removes it"
                text += f"; emulate_precision_casts {verb}"
        report.rounding = msgspec.structs.replace(report.rounding, text=text)
        report.notes.append(text)

    def run(self, spec: TrialSpec) -> tuple[Trial, str]:
        """The trial and its log."""
        spec, view = self._views.choose(spec)
        started = time.time()
        reason = spec.why_cold
        if spec.read_only and spec.request.keep:
            reason = reason or "a warm parent could not write to a kept folder"
        if spec.device == "cuda" and self._pool and self._pool.sliced:
            reason = reason or "torch starts the driver to count MIG slices"
        self._prime(spec)
        with self._gpus(spec) as gpus:
            if self._stop.is_set():
                raise StoppedError
            done, reason = self._attempts(spec, Manner(view, gpus), reason)
        trial = self._record(spec, done, reason, gpus)
        opened = done.watched.opened if view.complete else None
        inputs = inputs_of(spec, done.reports, opened, started)
        trial = msgspec.structs.replace(trial, started=started, inputs=inputs)
        return trial, done.watched.log.text()

    def _gpu_used(self, spec: TrialSpec, failure: Failure | None, reports: list[RankReport]) -> str:
        """Its name, or an empty string for a trial that stayed on the CPU."""
        if named := next((report.gpu for report in reports if report.gpu), ""):
            return named
        if spec.device == "cpu":
            return ""
        # A plain trial cannot say, and a crash leaves no last word.
        silent = any(report.cuda_started and not report.ended for report in reports)
        raised = failure and re.search(DEVICE_FAULT, text_of(grave_links(failure)))
        return (self._site.machine.gpu or "a GPU") if spec.request.plain or silent or raised else ""

    def _record(
        self, spec: TrialSpec, done: Attempt, reason: str, gpus: Mapping[str, str]
    ) -> Trial:
        first = done.reports[0]
        reports = done.reports
        repro = spec.request.repro
        failure = failure_of(spec, done.watched, reports)
        stopped_at = next((report.unreviewed for report in reports if report.unreviewed), "")
        unreviewed = stopped_at if spec.containment == "watch" else ""
        raise_machine_trouble(failure, done.watched)
        if not unreviewed:
            _check(spec, done)
            raise_hook_trouble(spec, failure, reports)
        own = reported_in(done.watched.log.text())
        measurements = msgspec.structs.replace(first.measurements, own=own)
        gpu = self._gpu_used(spec, failure, reports)
        is_of_values = repro.header.symptom == "wrong-value"
        details = Details(
            device_name=gpu or self._site.machine.architecture,
            torch_version=first.torch.version if first.torch else "",
            torch_file=first.torch.file if first.torch else "",
            seed=None if spec.request.plain else done.seed,
            why_cold=reason,
            fixes=first.fixes,
            env=self._site.variables | dict(gpus),
            kept=done.kept,
            notes=tuple(dict.fromkeys([*first.notes, *_of_kernels(reports)]))[:10],
            rounding=first.rounding.text if first.rounding and is_of_values else "",
            worker=WORKER_VERSION,
            hooks=first.hooks,
            uses=tuple(first.uses),
            location=first.location,
            unreviewed=unreviewed,
        )
        failure = with_limits(failure, repro.header.limits, measurements)
        return msgspec.structs.replace(
            Trial.of(spec, self._site.machine, failure),
            device=_device_used(spec, gpu),
            duration=done.watched.seconds,
            mode=_mode(spec, reason),
            details=details,
            measurements=measurements,
            observed=first.observed,
        )
