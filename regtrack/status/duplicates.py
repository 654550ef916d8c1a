"""Stored repros that may be the same bug as a given one."""

import ast
import re
from collections.abc import Iterator

from regtrack.model import script
from regtrack.model.results.triage import Duplicate
from regtrack.status.model import BUG, PASS, Row, Status

_MOST = 5
_ALIKE = 0.75  # of the functions that either script calls, the share that both do
_ANY_WRONG_VALUE = re.compile(r"EagerMismatch|AssertionError($|:(Tensor-likes|Scalars) are not)")


def _call_alike(ours: Row, other: Row) -> bool:
    first, second = ({*map(script.called, ast.walk(row.repro.tree))} for row in (ours, other))
    return len(first & second) >= _ALIKE * len(first | second)


def _clues(status: Status, ours: Row, other: Row) -> Iterator[tuple[int, str]]:
    """Each with its weight. A signature or a frame alone is shared by many bugs."""
    if shared := [each for each in ours.findings.culprit if each in other.findings.culprit]:
        yield 4, f"the same culprit, {shared[0].name}"
    if ours.frame and ours.frame == other.frame:
        yield 2, f"it fails in {ours.frame.partition(':')[2]} too"
    if not _ANY_WRONG_VALUE.match(ours.error):
        if ours.signature and ours.signature == other.signature:
            yield 1, "the same signature"
        if ours.error and ours.error == other.error:
            yield 1, "the same error"
            if _call_alike(ours, other):
                yield 1, "its script calls the same functions"
    together = [c for c in ours.changes if "bug" in (c.was, c.now) and c in other.changes]
    if together:
        yield 1, f"it changes with it: {status.describe(together[-1])}"
    cells = zip(ours.stock.cells, other.stock.cells, strict=True)
    if any({first, second} == {PASS, BUG} for first, second in cells):
        yield -2, "but one passes where the other fails"


def duplicates_of(status: Status, revision: str, least: int = 2) -> list[Duplicate]:
    """Those whose clues weigh at least so much, the likeliest first."""
    found = set()
    for ours in (row for row in status.rows if row.revision == revision):
        for other in status.rows:
            if other.revision == revision or other.device != ours.device:
                continue
            clues = list(_clues(status, ours, other))
            if (weight := sum(weight for weight, _ in clues)) >= least:
                why = "; ".join(text for _, text in clues)
                found.add((-weight, other.name, other.repro.header.issue, why))
    return [Duplicate(name, issue, why) for _, name, issue, why in sorted(found)[:_MOST]]
