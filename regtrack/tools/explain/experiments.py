"""Trials for `explain`: profiled, with a transplant grafted in, or with the real patch."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, NotStartedError
from regtrack.support.lanes import together
from regtrack.tracker.builds.diffs import Diff
from regtrack.tracker.builds.overlay import discard
from regtrack.tracker.evidence.coldness import may_skip_teardown
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.grafting.transplant import Transplant
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure, Outcome
from regtrack.tracker.model.observation import Observation
from regtrack.tracker.model.request import Instruments, Request
from regtrack.tracker.model.trial import Trial

_PATIENCE = 5  # a transplant may take this many times as long as the slowest profiled run
_FOR_PROOF = 120  # seconds, at most, that a search with quick trials leaves for checking a patch
_TRIALS_FOR_PROOF = 3  # one after the other
Judge = Callable[[Trial], tuple[Outcome, Failure | None]]


class OutOfTimeError(Exception):
    """The time budget is spent."""


@dataclass(frozen=True)
class Ended:
    """How one experiment ended, and what it observed."""

    outcome: Outcome
    failure: Failure | None
    seen: Observation | None  # None when the process died before it could say
    may_skip_teardown: bool = False  # in others like it


class Experiments:
    """Runs the trials of one search for functions, and keeps it within its budget."""

    def __init__(
        self,
        trials: Trials,
        home: Path,
        request: Request,
        judge: Judge,
        search: Budget,
        budget: Budget,
    ) -> None:
        """The search for a cure ends well within `search`. Its checks end with the `budget`."""
        self.trials = trials
        self._home = home
        self.request = request
        self._judge = judge
        self._search = search
        self.budget = budget
        self.width = trials.width(request)
        self._hurried = Budget()  # of a search that has been cut short
        self._slowest = 4.0
        self.count = 0
        self.hasty = False  # once the bug is known to show before the process ends

    @property
    def time_left(self) -> float:
        """For the search."""
        seconds = self._search.seconds
        usual = min(seconds / 5, _FOR_PROOF)
        for_proof = min(max(usual, _TRIALS_FOR_PROOF * self._slowest), seconds / 2)
        return min(self._hurried.left, self._search.left - for_proof)

    def hurry(self, seconds: float) -> None:
        self._hurried = self._hurried.part(most=seconds)

    def relax(self) -> None:
        self._hurried = Budget()

    def run(
        self, build: Build, requests: Sequence[Request], judge: Judge | None = None
    ) -> list[Ended]:
        """Raises OutOfTimeError once the budget is spent."""
        return self._run(self.budget, build, requests, judge)

    def _run(
        self, budget: Budget, build: Build, requests: Sequence[Request], judge: Judge | None
    ) -> list[Ended]:
        asked = time.monotonic()
        trials = self.trials.try_within(budget, [(build, request) for request in requests])
        if trials is None:
            raise OutOfTimeError
        self.count += len(requests)
        # A shortened search loses no time by waiting for cores that other work holds.
        durations = [trial.duration for trial in trials]
        needed = max([sum(durations) / self.width, *durations])
        self._hurried.seconds += max(time.monotonic() - asked - needed, 0)
        timed = (
            t.duration
            for t, r in zip(trials, requests, strict=True)
            if r.timeout is None and not judge
        )
        self._slowest = max([self._slowest, *timed])
        judge = judge or self._judge
        return [Ended(*judge(trial), trial.observed, may_skip_teardown(trial)) for trial in trials]

    def profiled(self, build: Build, *, cold: bool = False) -> Ended:
        """Whatever is left of the budget, since without it there are no suspects."""
        asked = Instruments(profile=True, capture=True)
        request = replace(self.request, instruments=asked, cold=cold or self.request.cold)
        return self._run(Budget(), build, [request], None)[0]

    @contextmanager
    def laid(self, build: Build, transplant: Transplant) -> Iterator[Build]:
        """The build with the diff itself, as `run --patch` lays it."""
        diff = Diff("transplant", transplant.diff(), transplant.files, "-p1")
        patched = diff.lay_over(build, self._home)
        try:
            yield patched
        finally:
            discard(patched)

    def patched(
        self,
        build: Build,
        transplant: Transplant,
        requests: Sequence[Request],
        judge: Judge | None = None,
    ) -> list[Ended]:
        """A diff that does not apply, or with which torch does not start, gives `other`."""
        try:
            with self.laid(build, transplant) as patched:
                return self.run(patched, requests, judge)
        except (InputError, NotStartedError) as error:
            return [Ended("other", Failure("exit", str(error)), None)] * len(requests)

    def _try(self, build: Build, transplants: Sequence[Transplant], limit: float) -> list[Ended]:
        quick = [each for each in transplants if not each.acts_on_import]
        grafted = [
            replace(
                self.request,
                timeout=limit,
                instruments=Instruments(grafts=tuple(t.grafts()), hasty=self.hasty),
            )
            for t in quick
        ]
        # Equal diffs would share an overlay, which the first to end would delete.
        slow = {each.diff(): each for each in transplants if each.acts_on_import}
        cold = replace(self.request, timeout=limit + 30, cold=True, instruments=Instruments())
        patching = [partial(self.patched, build, each, [cold]) for each in slow.values()]
        of_grafts, *of_patches = together(partial(self.run, build, grafted), *patching)
        runs = dict(zip(quick, of_grafts, strict=True))
        by_diff = dict(zip(slow, of_patches, strict=True))
        return [runs.get(each) or by_diff[each.diff()][0] for each in transplants]

    def anyway(self, build: Build, transplants: Sequence[Transplant]) -> list[Ended]:
        """Even after the search's own time."""
        return self._try(build, transplants, self._slowest * _PATIENCE)

    def grafted(self, build: Build, transplants: Sequence[Transplant]) -> list[Ended]:
        if self.time_left <= 0:
            raise OutOfTimeError
        runs = self._try(build, transplants, min(self._slowest * _PATIENCE, self.time_left + 1))
        if self.time_left <= 0 and any(r.failure and r.failure.kind == "timeout" for r in runs):
            raise OutOfTimeError
        return runs
