"""What `triage` found."""

import msgspec

from regtrack.tools.ablate.result import Ablation
from regtrack.tools.explain.result import Explanation
from regtrack.tools.reduce.result import Reduction
from regtrack.tools.workaround.result import Workarounds
from regtrack.tracker.model.bisection import Bisection, Evidence, Transition
from regtrack.tracker.model.dependence import DataDependence
from regtrack.tracker.model.findings import Duplicate, Function
from regtrack.tracker.run.result import Batch, Result


class Answers(msgspec.Struct):
    """Those of the steps that have ended. They are saved after each, to go on from."""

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
    def device(self) -> str:
        if self.bisection:
            return self.bisection.device
        return self.results[0].device if self.results else "cpu"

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
    data_dependence: DataDependence | None = None
    is_compiler_bug: bool = True  # false where the script or a library asks what no graph can hold
    transitions: list[Transition] = []
    layer: str | None = None
    functions: list[Function] = []  # only those of a patch that cures it
    proven: bool = False
    labels: list[str] = []
    duplicates: list[Duplicate] = []
    untested: list[str] = []
    is_whole: bool = False  # the budget cut no step short
    files: list[str] = []
    comment: str = ""


class Triages(msgspec.Struct):
    """The answers of `triage` for several reports."""

    triages: list[Triage]
