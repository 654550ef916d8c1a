"""The search for a metric: where along an axis a number goes up or down."""

from regtrack.support.budget import Budget
from regtrack.tracker.bisect.axis import Axis, Change, Trend
from regtrack.tracker.bisect.commits import Commits
from regtrack.tracker.bisect.gauge import Gauge
from regtrack.tracker.bisect.metric_result import MetricHistory, MetricVerdict, Step
from regtrack.tracker.bisect.noise import Difference
from regtrack.tracker.bisect.steps import StepSearch
from regtrack.tracker.bisect.timeline import Timeline
from regtrack.tracker.bisect.walk import Walk
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.model.build import public
from regtrack.tracker.model.machine import differing
from regtrack.tracker.model.measurements import COUNTS, OF_COMPILING, ON_REQUEST


def _trend(difference: Difference) -> Trend:
    if difference.answer == "different":
        return "up" if difference.change > 0 else "down"
    return difference.answer


class MetricSearch:
    """Searches one axis after another for steps in one metric. With `scan` it tries every point."""

    may_hide = False

    def __init__(self, gauge: Gauge, budget: Budget, *, scan: bool) -> None:
        self._gauge = gauge
        self._budget = budget
        self._scan = scan
        self._tried: dict[tuple[str, ...], Point] = {}
        self._unknown: list[tuple[str, str]] = []  # stretches that noise left undecided
        self._gradual: list[tuple[str, str]] = []  # stretches that change by no one step

    def describe(self, point: Point) -> str:
        return f"{self._gauge.value(point):g}" if self._gauge.values(point) else "no measurement"

    def trend(self, before: Point, after: Point) -> Trend:
        if self._gauge.measurable(before) and self._gauge.measurable(after):
            return _trend(self._gauge.compare(before, after))
        return "unknown"

    def along(self, axis: Axis, *, narrowing: bool) -> list[Change[Step]]:
        gauge = self._gauge
        points = axis.points
        scan = self._scan and axis.kind != "commit"
        found = StepSearch(
            measurable=lambda place: gauge.measurable(points[place]),
            compare=lambda low, high: gauge.compare(points[low], points[high]),
            noisy=not gauge.exact,
        ).run(len(points), range(len(points)) if scan else axis.landmarks or ())
        if axis.kind != "commit":
            self._tried |= {point.key: point for point in points if gauge.tried(point)}
            self._unknown += [(points[a].label, points[b].label) for a, b in found.unknown]
            self._gradual += [(points[a].label, points[b].label) for a, b in found.gradual]
        return [self._change(axis, *pair, each) for pair, each in sorted(found.steps.items())]

    def _change(self, axis: Axis, low: int, high: int, found: Difference) -> Change[Step]:
        gauge = self._gauge
        metric = self._gauge.metric
        before, *between, after = axis.points[low : high + 1]
        old = gauge.last_trial(before)
        new = gauge.last_trial(after)
        was = gauge.value(before)
        now = gauge.value(after)
        if found.interval and was:
            # Samples from different moments do not compare, so a noisy value goes by the pairs.
            now = was + abs(was) * found.change
        step = Step(
            kind="regressed" if found.change > 0 else "improved",
            metric=metric,
            before=before.label,
            after=after.label,
            was=was,
            now=now,
            untested=[point.label for point in between],
            interval=found.interval,
            sides=(before.side(old.build.git), after.side(new.build.git)),
            differing=differing(old.environment, new.environment, new.device),
        )
        graphs = [old.measurements.graphs, new.measurements.graphs]
        if graphs.count(0) == 1 and (metric in OF_COMPILING or graphs[1] == 0):
            idle = before if graphs[0] == 0 else after
            step.kind = "changed"
            step.reason = (
                f"Nothing is compiled on {idle.label}: graphs go from {graphs[0]} to {graphs[1]}."
            )
        elif metric not in (*COUNTS, *ON_REQUEST):
            step.kind = "changed"
            step.reason = "Whether more is better is the script's to say."
        return Change(before, after, _trend(found), abs(found.change), step)

    def history(
        self, axis: Axis, timeline: Timeline | None, commits: Commits | None
    ) -> MetricHistory:
        """The whole search. The caller adds the command that repeats it."""
        gauge = self._gauge
        walk = Walk(self, timeline, self._budget)
        changes: list[Change[Step]] = walk.over(axis)
        for change in changes:
            if commits and self._budget.allows_more():
                culprit = commits.culprit(self, change)
                if self._budget.ending == "done":
                    change.result.culprit = culprit
        tried = sorted(self._tried.values(), key=lambda point: public(point.build))
        notes = list(walk.notes)
        for before, after in self._gradual:
            notes.append(
                f"It changes from {before} to {after}, but no one step reaches the threshold."
            )
        if self._budget.ending != "done":
            notes.append("The budget ran out before all was measured.")
        notes.append(
            f"Sampled {len(tried)} builds."
            " A change that was undone between two of them would not show."
        )
        return MetricHistory(
            repro=gauge.request.repro.name,
            metric=gauge.metric,
            device=gauge.request.device,
            start=axis.first.label,
            end=axis.last.label,
            threshold=None if gauge.exact else gauge.threshold,
            confidence=gauge.confidence,
            verdict="transitions" if changes else self._verdict_without_steps(),
            transitions=[change.result for change in changes],
            unknown=self._unknown,
            evidence=[gauge.reading(point) for point in tried],
            notes=notes,
            command="",
        )

    def _verdict_without_steps(self) -> MetricVerdict:
        if self._unknown or self._gradual or self._budget.ending != "done":
            return "unknown"
        measured = [point for point in self._tried.values() if self._gauge.values(point)]
        return "steady" if len(measured) >= 2 else "no evidence"
