"""The walk over builds: the releases first, then the nightlies within each change among them."""

from collections.abc import Iterator
from typing import Generic

from regtrack.support.budget import Budget
from regtrack.tracker.bisect.axis import Axis, Change, Result, Search
from regtrack.tracker.bisect.timeline import Timeline, is_nightly


class Walk(Generic[Result]):
    """Takes one search over an axis, and on to the nightlies of `timeline` where there is one."""

    def __init__(self, search: Search[Result], timeline: Timeline | None, budget: Budget) -> None:
        self._search: Search[Result] = search
        self._timeline = timeline
        self._budget = budget
        self.notes: list[str] = []

    def over(self, axis: Axis) -> list[Change[Result]]:
        """The changes along the axis, each narrowed to nightlies where that can be done."""
        changes = self._search.along(axis, narrowing=False)
        if axis.kind != "release" or self._timeline is None:
            return changes
        narrowed = {}  # two windows of nightlies may overlap
        for coarse in changes:
            for change in self._narrowed(coarse, self._timeline):
                narrowed[change.before.key, change.after.key] = change
        return list(narrowed.values())

    def between_releases(self) -> list[Change[Result]]:
        """The changes that came and went among the nightlies, for when all releases agree."""
        if self._timeline is None or self._timeline.main.kind != "release":
            return []
        nightlies = self._timeline.listed_nightlies()
        if len(nightlies.points) >= 2 and not self._timeline.no_nightlies:
            return self._search.along(nightlies, narrowing=False)
        why = self._timeline.no_nightlies or "none lie in this range"
        self.notes.append(f"No nightlies were searched: {why}.")
        return []

    def _windows(self, coarse: Change[Result], timeline: Timeline) -> Iterator[Axis]:
        """The nightlies up to the later release's branch, then also those that it picked from."""
        if timeline.no_nightlies:
            return
        before = coarse.before.build
        after = coarse.after.build
        window = timeline.nightlies_between(before, after)
        yield window
        if not is_nightly(after):
            longer = timeline.nightlies_between(before, after, cherry_picked=True)
            if longer != window:
                yield longer

    def _narrowed(self, coarse: Change[Result], timeline: Timeline) -> list[Change[Result]]:
        """The changes among nightlies that account for it, or else the change itself."""
        search = self._search
        why = timeline.no_nightlies or "those of that window have expired"
        for window in self._windows(coarse, timeline):
            if len(window.points) < 2:
                continue
            found = search.along(window, narrowing=True)
            if any(change.trend == coarse.trend for change in found):
                for change in found:
                    change.result.releases = coarse.before.label, coarse.after.label
                return found
            if self._budget.ending != "done":
                why = "the search was cut short"
                break
            first, last = (f"{p.label} ({search.describe(p)})" for p in (window.first, window.last))
            why = f"those that can be had, {first} to {last}, do not show the change"
            if search.trend(window.last, coarse.after) == "same":
                break
        self.notes.append(
            f"Nightlies could not narrow {coarse.before.label} to {coarse.after.label}: {why}."
        )
        return [coarse]
