"""Trials for `explain`: profiled, with a transplant grafted in, or with the real patch."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from regtrack.builds.diffs import Diff
from regtrack.builds.overlay import discard
from regtrack.model.build import Build
from regtrack.model.failures import Failure, Outcome
from regtrack.model.observation import Observation
from regtrack.model.signatures import Signature, judge
from regtrack.model.trial import Request
from regtrack.transplant.transplant import Transplant
from regtrack.workflows.lab import Lab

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
        self, lab: Lab, request: Request, signature: Signature | None, budget: float, scratch: Path
    ) -> None:
        self.lab, self._request, self._signature = lab, request, signature
        self._scratch = scratch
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

    def _observed(self, *, profile: bool = False, cold: bool = False) -> Request:
        observe = {"profile": profile, "grafts": []}
        return replace(self._request, observe=observe, cold=cold or self._request.cold)

    def profiled(self, build: Build, *, cold: bool = False) -> Run:
        return self._run(build, [self._observed(profile=True, cold=cold)])[0]

    def _graft(self, build: Build, transplant: Transplant, limit: float) -> Request:
        kernels = self._scratch / build.key
        kernels.mkdir(exist_ok=True)
        observe = {"profile": False, "grafts": transplant.grafts(), "kernels": str(kernels)}
        return replace(self._request, timeout=limit, observe=observe)

    def grafted_once(self, build: Build, transplant: Transplant) -> Run:
        """Whatever is left of the budget."""
        return self._run(build, [self._graft(build, transplant, self._slowest * _PATIENCE)])[0]

    def grafted(self, build: Build, transplants: Sequence[Transplant]) -> list[Run]:
        if self.time_left <= 0:
            raise OutOfTimeError
        limit = min(self._slowest * _PATIENCE, self.time_left + 1)
        runs = self._run(build, [self._graft(build, each, limit) for each in transplants])
        if self.time_left <= 0 and any(r.failure and r.failure.kind == "timeout" for r in runs):
            raise OutOfTimeError
        return runs

    def patched(self, build: Build, transplant: Transplant, times: int) -> list[Run]:
        """The diff itself, as `run --patch` lays it over the build, in new processes."""
        diff = Diff("transplant", transplant.diff(), transplant.files, "-p1")
        laid = diff.lay_over(build, self.lab.settings.home)
        try:
            return self._run(laid, [self._observed(cold=True) for _ in range(times)])
        finally:
            discard(laid)
