"""Stored repros that may be the same bug as a given one."""

import re

from regtrack.model.results.triage import Duplicate
from regtrack.status.model import Row, Status

_MOST = 5
_ANY_WRONG_VALUE = re.compile(r"EagerMismatch|AssertionError($|:(Tensor-likes|Scalars) are not)")


def _clues(status: Status, ours: Row, other: Row) -> list[tuple[int, str]]:
    """Each with its weight. A signature or a frame alone is shared by many bugs."""
    shared = [
        function.name for function in ours.findings.culprit if function in other.findings.culprit
    ]
    together = [
        change for change in ours.changes if "bug" in change[2:] and change in other.changes
    ]
    apart = any(
        {a, b} == set("pb") for a, b in zip(ours.stock.cells, other.stock.cells, strict=True)
    )
    telling = not _ANY_WRONG_VALUE.match(ours.error)
    clues = [
        (4, shared and f"the same culprit, {shared[0]}"),
        (
            2,
            ours.frame
            and ours.frame == other.frame
            and f"it fails in {ours.frame.partition(':')[2]} too",
        ),
        (
            1,
            telling
            and ours.signature
            and ours.signature == other.signature
            and "the same signature",
        ),
        (1, telling and ours.error and ours.error == other.error and "the same error"),
        (1, together and f"it changes with it: {status.describe(together[-1])}"),
        (-2, apart and "but one passes where the other fails"),
    ]
    return [(weight, text) for weight, text in clues if isinstance(text, str) and text]


def duplicates_of(status: Status, revision: str, least: int = 2) -> list[Duplicate]:
    """Those whose clues weigh at least so much, the likeliest first."""
    found = []
    for ours in (row for row in status.rows if row.revision == revision):
        for other in (
            row for row in status.rows if row.revision != revision and row.device == ours.device
        ):
            clues = _clues(status, ours, other)
            if (weight := sum(weight for weight, _ in clues)) >= least:
                found.append(
                    (
                        -weight,
                        other.name,
                        other.repro.header.issue,
                        "; ".join(text for _, text in clues),
                    )
                )
    return [Duplicate(*about) for _, *about in sorted(set(found))[:_MOST]]
