"""What `triage` found."""

import msgspec

from regtrack.model.results.batch import Batch
from regtrack.model.results.bisection import Bisection, Transition
from regtrack.model.results.findings import Ablation, Explanation, Function, Reduction


class Duplicate(msgspec.Struct):
    repro: str
    issue: str
    why: str


class Answers(msgspec.Struct):
    """Those of the steps that have ended. They are saved after each, to go on from."""

    question: str = ""  # a hash of the repro and the options
    run: Batch | None = None
    bisection: Bisection | None = None
    reduction: Reduction | None = None
    ablation: Ablation | None = None
    explanation: Explanation | None = None


class Triage(msgspec.Struct, kw_only=True):
    schema: int = 1
    source: str
    repro: str = ""
    title: str = ""
    folder: str = ""
    reproduced: bool = False
    verdict: str = ""
    transitions: list[Transition] = []
    layer: str | None = None
    functions: list[Function] = []  # only those of a patch that cures it
    proven: bool = False
    labels: list[str] = []
    duplicates: list[Duplicate] = []
    untested: list[str] = []
    files: list[str] = []
    comment: str = ""


class Triages(msgspec.Struct):
    """The answers of `triage` for several reports."""

    triages: list[Triage]
