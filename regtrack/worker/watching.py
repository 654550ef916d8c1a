"""What every Python process of a trial is watched for: the files, errors and GPU that it meets."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import sys
from typing import Any, Callable

from . import marking, patching
from .asides import Asides
from .hooks import untraced
from .reads import Reads
from .report import Report

VARIABLE = "REGTRACK_TRIAL"
_HANDED_ON = ("path", "folder", "prefix", "installed", "fixes", "watch", "started", "oracles")


def tell_gpu(report: Report) -> None:
    """Only if memory was ever taken on one, since Dynamo initialises CUDA even for CPU work."""
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    with contextlib.suppress(Exception):  # a broken context must not hide the ending
        for index in range(cuda.device_count()) if cuda.is_initialized() else ():
            stats = cuda.memory_stats(index)
            if stats.get("allocation.all.allocated") or stats.get("allocated_bytes.all.peak"):
                report.share(gpu=str(cuda.get_device_name(index)))


class Watch:
    def __init__(self, job: dict[str, Any], report: Report) -> None:
        self.reads, self.asides = Reads(job, report), Asides(report)
        self._job, self._report = job, report

    def start(self, source: str, on_exit: Callable[[int], None]) -> None:
        job, leave = self._job, os._exit

        @untraced
        def _exit(status: int) -> None:
            try:
                tell_gpu(self._report)
                if not self._report.in_child:
                    on_exit(status)
            finally:
                leave(status)

        os._exit = _exit  # type: ignore[assignment]
        handed = {key: job[key] for key in _HANDED_ON}
        os.environ[VARIABLE] = json.dumps({**handed, "report": self._report.path})
        marking.install(self.reads.is_users, "caught" in job["oracles"])
        self.asides.watch_elsewhere(source)
        if "logged" in job["oracles"]:
            self.asides.watch_logs()
        self.reads.install()


def at_startup() -> None:
    """Called by sitecustomize in every Python process that a trial or `regtrack exec` starts."""
    if patching.is_torch_helper():
        return
    patching.at_startup()
    if job := json.loads(os.environ.get(VARIABLE) or "null"):
        report = Report(job["report"], child=True)
        watch = Watch(job, report)
        watch.start("child", lambda status: None)
        atexit.register(tell_gpu, report)
        atexit.register(watch.asides.caught, marking.state.caught, None)
