"""What every Python process of a trial is watched for: its files, its errors and its conduct."""

from __future__ import annotations

import atexit
import json
import os
from typing import Any, Callable

from .. import hooking
from ..importing import when_imported
from ..observe import symbols
from ..observe.asides import Asides
from ..observe.calls import Interceptor
from ..observe.conduct import Conduct, tell_gpu
from ..observe.reads import Reads
from ..oracles.protocol import Oracle, Setting
from ..protocol import Job
from ..report import Report
from ..simulation import card
from . import lease, patching

VARIABLE = "REGTRACK_TRIAL"
_NOT_HANDED_ON = ("source", "view", "env", "instruments")  # too large for a variable


class Watch:
    """The observers of one process."""

    def __init__(self, job: Job, report: Report) -> None:
        self._job = job
        self._report = report
        self.reads = Reads(job, report)
        self.asides = Asides(report, self.reads.is_users)
        self.conduct = Conduct(report, self.reads.is_users)
        self.setting = Setting(job, report, self.asides, self.reads.is_users)
        self.oracles: list[Oracle] = []

    def _start_oracles(self) -> None:
        """Those that need no call of the compiler to look at."""
        if "caught" in self._job["oracles"]:
            from ..oracles.caught import CaughtOracle

            self.oracles.append(CaughtOracle(self.setting))
        if "logged" in self._job["oracles"]:
            from ..oracles.logged import LoggedOracle

            self.oracles.append(LoggedOracle(self.setting))
        for oracle in self.oracles:
            oracle.start()

    def start(self, on_exit: Callable[[int], None]) -> None:
        """`on_exit` is called when the script leaves at once, through os._exit."""
        job = self._job
        leave = os._exit

        @hooking.untraced
        def _exit(status: int) -> None:
            try:
                tell_gpu(self._report)
                if not self._report.in_child:
                    on_exit(status)
            finally:
                leave(status)

        os._exit = _exit  # type: ignore[assignment]
        handed = {key: value for key, value in job.items() if key not in _NOT_HANDED_ON}
        asked = job.get("instruments") or {}
        handed["instruments"] = {"override": asked.get("override")}
        os.environ[VARIABLE] = json.dumps({**handed, "report": self._report.path})
        if job["gpus"]:
            lease.hold(job["gpus"])
        hooking.fault_listeners.append(lambda: self._report.share(faults=hooking.faults))
        self.asides.watch(in_child=self._report.in_child)
        self.conduct.watch(job["device"])
        symbols.watch()
        if simulated := card.chosen():
            from ..simulation import simulator, tally

            simulator.start(simulated, tally.Tally(self._report, job["timeout"] / 3))
        self._start_oracles()
        self.reads.install()

    def finish(self, ending: BaseException | None) -> None:
        for oracle in self.oracles:
            oracle.finish(ending)
        self.asides.finish()


def at_startup() -> None:
    """Called by sitecustomize in every Python process that a trial or `regtrack exec` starts."""
    if patching.is_torch_helper():
        return
    patching.at_startup()
    job: Any = json.loads(os.environ.get(VARIABLE) or "null")
    if job:
        hooking.start()
        if simulated := card.chosen():
            card.plug_in(simulated)
        report = Report(job["report"], child=True)
        watch = Watch(job, report)
        watch.start(lambda status: None)
        override = job["instruments"]["override"]
        if override is not None:
            when_imported("torch", lambda torch: Interceptor(torch, override, report).install())
        atexit.register(tell_gpu, report)
        atexit.register(watch.finish, None)
