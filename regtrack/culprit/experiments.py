"""Trials for `explain`: profiled, with a transplant grafted in, or with the real patch."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from regtrack.builds.diffs import Diff
from regtrack.builds.model import Build
from regtrack.builds.overlay import discard
from regtrack.builds.probe import UnimportableError, probe
from regtrack.builds.runtime import build_environment
from regtrack.culprit.observation import Observation
from regtrack.culprit.transplant import Transplant
from regtrack.failures import Failure, Outcome
from regtrack.signatures import Signature, judge
from regtrack.trials.lab import Lab
from regtrack.trials.model import Request

_PATIENCE = 5  # a transplant may take this many times as long as the slowest profiled run


class OutOfTimeError(Exception):
    """The time budget is spent."""


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    failure: Failure | None
    seen: Observation | None  # None when the process died before it could say


class Experiments:
    def __init__(
        self, lab: Lab, request: Request, signature: Signature | None, budget: float
    ) -> None:
        self.lab, self._request, self._signature = lab, request, signature
        self.started = time.monotonic()
        self._deadline = self.started + budget
        self._slowest = 4.0
        self.trials = 0

    @property
    def time_left(self) -> float:
        return self._deadline - time.monotonic()

    def _run(self, build: Build, requests: Sequence[Request]) -> list[Run]:
        runs = {}
        for request, trial in self.lab.run(build, requests, more_to_come=True):
            seen = msgspec.convert(trial.observed, Observation) if trial.observed else None
            runs[id(request)] = Run(judge(trial.failure, self._signature), trial.failure, seen)
            if request.timeout is None:
                self._slowest = max(self._slowest, trial.duration)
        self.trials += len(requests)
        return [runs[id(request)] for request in requests]

    def profiled(self, build: Build, *, cold: bool = False, times: int = 1) -> list[Run]:
        observe, cold = {"profile": True, "grafts": []}, cold or self._request.cold
        requests = [replace(self._request, observe=observe, cold=cold) for _ in range(times)]
        return self._run(build, requests)

    def grafted(self, build: Build, transplants: Sequence[Transplant]) -> list[Run]:
        if self.time_left <= 0:
            raise OutOfTimeError
        limit = min(self._slowest * _PATIENCE, self.time_left + 1)
        requests = [
            replace(self._request, timeout=limit, observe={"profile": False, "grafts": t.grafts()})
            for t in transplants
        ]
        runs = self._run(build, requests)
        if self.time_left <= 0 and any(r.failure and r.failure.kind == "timeout" for r in runs):
            raise OutOfTimeError
        return runs

    def patched(self, build: Build, transplant: Transplant, times: int) -> list[Run]:
        """The diff itself, as `run --patch` lays it over the build, in new processes."""
        home = self.lab.settings.home
        diff = Diff("transplant", transplant.diff(), transplant.files, "-p1")
        laid = diff.lay_over(build, home)
        try:
            probe(laid.interpreter, build_environment(home, laid), home, "The patched torch")
            return self.profiled(laid, cold=True, times=times)
        except UnimportableError as error:
            return [Run("other", Failure("exit", str(error)), None)]
        finally:
            discard(laid)
