"""The axis: a row of releases, nightlies, commits or a package's versions, oldest first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from regtrack.tracker.bisect.metric_result import Step
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.model.bisection import Transition
from regtrack.tracker.model.build import Candidate

Kind = Literal["release", "nightly", "commit", "package"]
# From one point to a later one. For a bug, `up` is from pass to bug.
Trend = Literal["up", "down", "same", "unknown"]
Result = TypeVar("Result", bound=Transition | Step)


@dataclass(frozen=True)
class Axis:
    """Points in the order in which they were made."""

    kind: Kind
    points: Sequence[Point]
    landmarks: Sequence[int] | None = None  # of releases: the last patch of each minor one

    @classmethod
    def of_builds(
        cls, kind: Kind, builds: Sequence[Candidate], landmarks: Sequence[int] | None = None
    ) -> "Axis":
        return cls(kind, [Point(build.label, build) for build in builds], landmarks)

    @property
    def first(self) -> Point:
        return self.points[0]

    @property
    def last(self) -> Point:
        return self.points[-1]

    @property
    def noun(self) -> str:
        """What to call its points in a sentence."""
        return {"release": "build", "package": "release"}.get(self.kind, self.kind)


@dataclass(frozen=True)
class Change(Generic[Result]):
    """Two points between which a search saw a difference."""

    before: Point
    after: Point
    trend: Trend
    weight: float  # among several, the heaviest is the one to follow; 0 is unconfirmed
    result: Result  # what the user is shown


class Search(Protocol[Result]):
    """What looks for changes of one sort, on any axis."""

    @property
    def may_hide(self) -> bool:
        """Whether a single trial can miss what is sought."""

    def along(self, axis: Axis, *, narrowing: bool) -> list[Change[Result]]:
        """The changes, oldest first. With `narrowing`, the axis lies within a known change."""

    def trend(self, before: Point, after: Point) -> Trend:
        """How two points compare, by as few trials as will tell."""

    def describe(self, point: Point) -> str:
        """What was seen on a point, in a word or a number."""
