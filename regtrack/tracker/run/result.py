"""What `run` found."""

import msgspec

from regtrack.tracker.evidence.gate import Check
from regtrack.tracker.model.dependence import DataDependence
from regtrack.tracker.model.trial import FixResult


class TestResult(msgspec.Struct):
    """One test of a script, as FILE::NAME would run it."""

    name: str
    outcome: str
    failure: str | None


class Result(msgspec.Struct):
    """One trial of `run`, with its outcome."""

    repro: str
    torch: str
    device: str
    fixes: list[str]  # those that really applied
    outcome: str
    failure: str | None
    trial: int
    revision: str
    variant: str
    patch: str | None
    fix_status: tuple[FixResult, ...]
    mode: str
    seed: int | None
    duration: float
    kept: str | None
    check: Check | None
    unchecked: bool = False  # a pass of a script that checks nothing
    oracles: list[str] = []
    notes: tuple[str, ...] = ()
    frame: str = ""  # the function of torch that raised
    stored: bool = False  # it did not run now, and is listed because it fails --check
    metrics: dict[str, float] = {}
    measured: list[str] = []  # those of the metrics that were asked for
    wants_gpu: bool = False  # it is `skip` for want of one
    wrong_value: bool = False  # its failure is a difference between two results
    tests: list[TestResult] = []
    data_dependence: DataDependence | None = None


class Flaky(msgspec.Struct):
    """A repro that both passed and failed on one build."""

    repro: str
    torch: str
    variant: str
    failures: int
    trials: int


class Disagreement(msgspec.Struct):
    """A repro whose warm trial ended otherwise than its cold ones."""

    repro: str
    torch: str
    warm: str
    cold: str


class Unusable(msgspec.Struct):
    """A build that could not be installed or imported."""

    torch: str
    reason: str


class Batch(msgspec.Struct):
    """All results of one `run`."""

    schema: int = 1
    results: list[Result] = []
    flaky: list[Flaky] = []
    disagreements: list[Disagreement] = []
    unusable: list[Unusable] = []
    already_stored: int = 0
    learned: dict[str, str] = {}  # by repro: the signature that its results were judged by anew
    unreadable: list[str] = []  # why some repros could not be run
