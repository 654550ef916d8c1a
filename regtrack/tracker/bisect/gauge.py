"""The trials behind a search for a metric: measure a point, and compare two."""

import itertools
import statistics
from collections import defaultdict
from dataclasses import dataclass, field, replace

from regtrack.support.budget import Budget
from regtrack.support.errors import UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.tracker.bisect import noise
from regtrack.tracker.bisect.metric_result import Reading
from regtrack.tracker.bisect.noise import Difference
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.measurements import COUNTS, ON_REQUEST
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.trial import Trial

_STEADY = ("compile-calls", "memory", "gpu-memory")  # these repeat within a per cent or so
_Key = tuple[str, ...]  # of a point


@dataclass
class Gauge:
    """Measures one metric of one repro. A change under `threshold` is none, unless it is exact."""

    trials: Trials
    provider: Provider
    progress: Progress
    budget: Budget
    request: Request
    metric: str
    threshold: float
    confidence: float
    _taken: dict[_Key, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    _why_not: dict[_Key, str] = field(default_factory=dict)
    _repeats_exactly: bool | None = None  # None until a script's own number has been repeated

    @property
    def exact(self) -> bool:
        """A script's own number counts as exact once it has repeated to the last digit."""
        return self.metric in COUNTS or bool(self._repeats_exactly)

    def _value(self, trial: Trial) -> float | None:
        """A build that fails gives no measurement. Going over a limit is not such a failure."""
        failure = trial.failure
        if failure and decide(failure, None)[0] != "pass":
            over_limit = any(aside.source == "limit" for aside in failure.asides)
            if not (over_limit or failure.kind == "idle"):
                return None
        return trial.measurements.get(self.metric)

    def values(self, point: Point) -> list[float]:
        found = map(self._value, self._taken[point.key])
        return [value for value in found if value is not None]

    def value(self, point: Point) -> float:
        return statistics.median(self.values(point))

    def last_trial(self, point: Point) -> Trial:
        return self._taken[point.key][-1]

    def tried(self, point: Point) -> bool:
        return bool(self._taken[point.key]) or point.key in self._why_not

    def _measure(self, point: Point) -> float | None:
        """Run one trial, with nothing beside it."""
        request = replace(point.applied_to(self.request), measure=(self.metric,), cold=True)
        try:
            with point.open(self.provider) as build:
                ((_, trial),) = self.trials.run(build, [request])
        except UnusableBuildError as error:
            self._why_not[point.key] = str(error)
            return None
        self._taken[point.key].append(trial)
        value = self._value(trial)
        if value is None:
            why = decide(trial.failure, None)[1]
            self._why_not[point.key] = why.summary() if why else f"it gives no {self.metric}"
            self.progress.say(f"  {point.label:<12} {self._why_not[point.key]}")
        else:
            self.progress.say(f"  {point.label:<12} {self.metric} {value:g}")
        return value

    def _stored(self, point: Point) -> list[Trial]:
        """No timing is taken from another hour, nor anything from another machine or worker."""
        if self.metric not in (*COUNTS, "compile-calls"):
            return []
        build = self.provider.installed(point.build)
        request = point.applied_to(self.request)
        stored = self.trials.results(point.build.slot, build, request, request.repro.signature)
        return [each for each in stored if not each.is_outdated and self._value(each) is not None]

    def measurable(self, point: Point) -> bool:
        """Whether the point gives a value. It is measured if it has not been."""
        if not self.tried(point):
            self._taken[point.key] += self._stored(point)
        if not self.tried(point) and self.budget.allows_more():
            self._measure(point)
        return bool(self.values(point))

    def _repeats(self, point: Point) -> bool:
        if len(self.values(point)) < 2 and self.budget.allows_more():
            self._measure(point)
        values = self.values(point)
        return len(values) > 1 and len(set(values)) == 1

    def compare(self, old: Point, new: Point) -> Difference:
        if self._repeats_exactly is None and self.metric not in (*COUNTS, *ON_REQUEST):
            self._repeats_exactly = self._repeats(old) and self._repeats(new)
        was = self.value(old)
        now = self.value(new)
        change = (now - was) / abs(was) if was else float(now != was)
        if self.exact:
            if was == now:
                return Difference("same", change)
            is_sure = self._repeats(old) and self._repeats(new)
            return Difference("different" if is_sure else "unknown", change)
        if self.metric in _STEADY and abs(change) < self.threshold / 2:
            return Difference("same", change)
        return self._compare_in_pairs(old, new)

    def _compare_in_pairs(self, old: Point, new: Point) -> Difference:
        """The two take turns to go first, so that a drift of the machine cancels."""
        turns = itertools.cycle([(old, new), (new, old)])

        def pair() -> tuple[float, float] | None:
            if not self.budget.allows_more():
                return None
            measured = {point.key: self._measure(point) for point in next(turns)}
            was = measured[old.key]
            now = measured[new.key]
            return None if was is None or now is None else (was, now)

        # The search looks many times, so each look takes only a part of the risk.
        risk = (1 - self.confidence) / 2
        return noise.compare(pair, self.threshold, risk, 2 if self.metric in _STEADY else 6)

    def reading(self, point: Point) -> Reading:
        values = self.values(point)
        detail = self._why_not.get(point.key, "")
        if not detail and self.exact and len(set(values)) > 1:
            detail = "it varies from run to run"
        value = self.value(point) if values else None
        return Reading(point.label, value, len(self._taken[point.key]), detail)
