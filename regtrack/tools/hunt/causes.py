"""What several failing programs share, and which failures are no bugs."""

import re
from typing import NamedTuple

from regtrack.tools.hunt.programs import Program
from regtrack.tools.hunt.result import FindingKind
from regtrack.tracker.comments.ownership import site_of
from regtrack.tracker.model.dependence import data_dependence
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.frames import Owner
from regtrack.tracker.model.signatures import learn

# An assumption that torch makes of an unbacked size, and checks aloud when the graph runs.
_ASSERTED = re.compile(r"Runtime assertion failed|^(Eq|Ne|And|Or)?\(*[-\d*( ]*u\d+\b")
_CALLS_CPP = re.compile(
    r"/(_ops|graph|fake_tensor|functional_tensor|proxy_tensor|non_strict_utils|_dynamo/utils)\.py$"
)
# Dynamo says so itself of an operator that it does not trace.
_NOT_SUPPORTED = (
    "Unsupported",
    "DynamicOutputShapeException",
    "UnsupportedOperatorException",
    "DataDependentOutputException",
)


class Cause(NamedTuple):
    """`key` is the same for programs that fail for the same reason."""

    kind: FindingKind
    key: str


def why_intended(failure: Failure) -> str:
    """What makes a failure no bug of torch's, or an empty string."""
    dependence = data_dependence(failure)
    if dependence and not dependence.is_torchs:
        return "its number of results is data"
    root = failure.root
    if root and root.type in _NOT_SUPPORTED and not dependence:
        return "torch does not trace it"
    return ""


def is_asserted(failure: Failure) -> bool:
    """Whether the graph refused a size aloud. torch often means to, as where it would broadcast."""
    root = failure.root
    return bool(root and root.type == "RuntimeError" and _ASSERTED.search(root.first_line))


def _is_comparisons(failure: Failure) -> bool:
    raiser = failure.root and failure.root.raiser
    return bool(raiser and raiser.owner is Owner.TORCH and raiser.file.startswith("torch/testing/"))


def cause_of(program: Program, failure: Failure) -> Cause:
    dependence = data_dependence(failure)
    if dependence and dependence.expression:
        # All questions from C++ have one site in Python, so the question's form counts too.
        form = re.sub(r"\b\d+\*|(?<=[a-z])\d+|\b(?!0\b|1\b)\d+\b", "", dependence.expression)
        return Cause(
            "guard",
            f"{site_of(dependence)} {form if _CALLS_CPP.search(dependence.site.file) else ''}",
        )
    if _is_comparisons(failure):
        return Cause("wrong-value", program.operator.name)
    if failure.root is None:
        return Cause("crash", f"{failure.kind} in {program.operator.name}")
    return Cause("crash", failure.frame or re.sub(r"\d+", "", str(learn(failure))))
