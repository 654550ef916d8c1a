"""What `triage` found."""

import msgspec

from regtrack.model.results.batch import Batch, Result
from regtrack.model.results.bisection import Bisection, Evidence, Transition
from regtrack.model.results.findings import Ablation, Explanation, Function, Reduction
from regtrack.model.results.workarounds import Workarounds


class Duplicate(msgspec.Struct):
    """A stored repro that may be the same bug, and the clues to that."""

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
    workarounds: Workarounds | None = None
    explanation: Explanation | None = None

    @property
    def results(self) -> list[Result]:
        """The trials of the first step."""
        return self.run.results if self.run else []

    @property
    def evidence(self) -> list[Evidence]:
        return self.bisection.evidence if self.bisection else []


class Triage(msgspec.Struct, kw_only=True):
    """The verdict on one report, and the comment that says it."""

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
