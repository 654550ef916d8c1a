"""What `bisect --metric` found."""

from typing import Literal

import msgspec

from regtrack.tracker.model.bisection import Culprit, Side

MetricVerdict = Literal["transitions", "steady", "unknown", "no evidence"]


class Step(msgspec.Struct, kw_only=True):
    """Two builds between which a metric changed."""

    kind: Literal["regressed", "improved", "changed"]
    metric: str
    before: str
    after: str
    was: float = msgspec.field(name="from")
    now: float = msgspec.field(name="to")
    untested: list[str]
    interval: tuple[float, float] | None  # of the relative change, where the number is noisy
    reason: str = ""  # why it is only `changed`
    sides: tuple[Side, Side]
    releases: tuple[str, str] | None = None  # what the nightlies narrowed
    differing: dict[str, tuple[str | None, str | None]] = {}
    culprit: Culprit | None = None


class Reading(msgspec.Struct):
    """The value of a metric on one build."""

    torch: str
    value: float | None  # the median; None where the build gave none
    trials: int
    detail: str = ""


class MetricHistory(msgspec.Struct, kw_only=True):
    """The search for the steps of one metric over a range."""

    schema: int = 1
    repro: str
    metric: str
    device: str
    start: str
    end: str
    threshold: float | None  # None for a count, which is compared exactly
    confidence: float
    verdict: MetricVerdict
    transitions: list[Step]
    unknown: list[tuple[str, str]]  # stretches that the budget left undecided
    evidence: list[Reading]
    notes: list[str]
    command: str
    package: str | None = None  # whose releases were searched


class MetricHistories(msgspec.Struct):
    """The answers of `bisect --metric` for several repros."""

    bisections: list[MetricHistory]
