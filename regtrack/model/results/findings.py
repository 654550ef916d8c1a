"""The answers of `reduce`, `ablate` and `explain`, and what the views show of them."""

from typing import Literal

import msgspec

from regtrack.model.observation import Location
from regtrack.model.results.bisection import Commit

Layer = Literal["eager", "dynamo", "export", "aot_autograd", "inductor"]
ReductionEnding = Literal["minimal", "budget", "interrupted"]
# `cures` is a patch that works and breaks nothing, but whose reverse brings no bug back.
ExplainVerdict = Literal["proven", "cures", "compiled code", "unproven"]


class WrittenTest(msgspec.Struct):
    """A test that fails on the failing build, and passes on the good ones."""

    source: str
    upstream_file: str | None  # where it belongs in PyTorch; None for a user's own guard


class Reduction(msgspec.Struct, kw_only=True):
    """A smaller script with the same bug, and how far it was confirmed."""

    schema: int = 1
    repro: str
    torch: str
    good: list[str]  # the builds on which every kept version passes
    signature: str | None  # of the original
    file: str
    source: str
    lines_before: int  # of code: blank lines and comments do not count
    lines_after: int
    confirmed: bool
    standalone: bool  # it fails under plain `python FILE`, in an empty folder
    ended: ReductionEnding
    trials: int
    seconds: float
    notes: list[str]
    test: WrittenTest | None = None


class Rung(msgspec.Struct):
    """One way of running the script in an ablation, and its outcome."""

    name: str
    outcome: str  # or "not applicable", or "not run"
    detail: str = ""


class Ablation(msgspec.Struct, kw_only=True):
    """The lowest layer of the compiler at which a bug shows."""

    schema: int = 1
    repro: str
    torch: str
    device: str
    signature: str | None
    layer: Layer | None
    backend: str | None = None  # the lowest of torch.compile that shows it
    flaky: bool = False
    seed: int | None = None  # with which it showed the bug
    location: Location | None = None  # of a wrong value
    rungs: list[Rung]
    subsystem: str | None = None  # of Inductor or the decompositions
    step: str | None = None  # the pass or lowering within it
    workarounds: list[str] = []
    notes: list[str] = []


class Function(msgspec.Struct, frozen=True):
    """A function of torch, by its file and qualified name."""

    file: str
    name: str


class Regressions(msgspec.Struct):
    """What a patch does to other programs, less those that fail without it."""

    tried: int
    reached: int  # ran the changed code
    broken: list[str]
    unrun: list[str] | None = None  # the patch's lines that none ran; None if that is unknown


class Native(msgspec.Struct):
    """A cause that lies in compiled code."""

    operator: str | None
    frames: list[str]


class Explanation(msgspec.Struct, kw_only=True):
    """The functions behind a transition, and the patch that moves them."""

    schema: int = 1
    repro: str
    argument: str
    metric: str | None = None
    kind: str
    failing: str
    passing: str
    device: str
    signature: str | None = None
    proven: bool
    verdict: ExplainVerdict = "unproven"
    functions: list[Function]  # ranked suspects, unless there is a patch
    helpers: list[Function]  # what the failing build lacked for them to run
    minimal: bool
    stages: dict[str, int]  # graphs that each stage took on the passing build
    reverse: str | None
    diff: str | None
    patch: str | None
    regressions: Regressions | None = None
    native: Native | None = None
    suspect_diffs: list[str] = []  # without a patch: how the first of the functions changed
    grew: list[tuple[Function, int]] = []  # for compile-calls: by how many calls
    commits: list[Commit]
    differing: int
    trials: int
    seconds: float
    notes: list[str]


class Findings(msgspec.Struct):
    """The latest stored answers about one repro, as the status shows them."""

    layer: str | None = None
    workarounds: list[str] = []
    reduced: str | None = None
    culprit: list[Function] = []  # only when proven
