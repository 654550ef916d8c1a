"""A script's own check: the statement that fails, and what keeps it meaningful while shrinking.

With a good build, a smaller script must pass there. Without one, any edit that makes the check
fail is "the same bug", down to `assert False`. Failing with compiling turned on and passing with
it off rules that out for most checks, but not for one about the compiler itself, such as a count
of graphs. Such a check is pinned: it keeps its text, and its operands keep their values.
"""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from regtrack.tools.scripts.script import Script
from regtrack.tools.scripts.syntax import Definition, bound
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.frames import Owner
from regtrack.worker.protocol import MISMATCH

_CHECKING_LIBRARY = re.compile(r"(^|/)((testing|unittest|_pytest)/|contextlib\.py|_sitebuiltins)")
Operands = list[str | None]  # each one's value as a literal, or None if it has no such form


def statement_at(script: Script, line: int) -> ast.stmt | None:
    """The check that raised at this line. For a `raise`, that is the `if` around it."""
    spanning = [
        node
        for node in ast.walk(script.tree)
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    if not spanning:
        return None
    innermost = max(spanning, key=lambda node: (node.lineno, node.col_offset))
    parent = script.parents[innermost]
    tests_nothing = isinstance(innermost, ast.Raise) or "exit(" in ast.unparse(innermost)
    return parent if tests_nothing and isinstance(parent, ast.If) else innermost


def failed_check(script: Script, failure: Failure | None, path: Path) -> ast.stmt | None:
    """The statement that failed, if the script at this path objected itself and torch did not."""
    link = failure.root if failure else None
    if link is None or link.type == MISMATCH:
        return None
    for frame in reversed(link.stack):
        if frame.file == str(path):
            return statement_at(script, frame.line)
        if frame.owner is Owner.USER or not _CHECKING_LIBRARY.search(frame.file):
            break
    return None


def steady(first: Operands, second: Operands) -> Operands:
    """The values on which two runs agree."""
    return [one if one == other else None for one, other in zip(first, second, strict=True)]


def operand_numbers(script: Script, check: ast.stmt) -> list[int]:
    """The places among the script's expressions of those that the check evaluates."""
    inside = set(ast.walk(check.test if isinstance(check, ast.Assert | ast.If) else check))
    return [number for number, node in enumerate(script.expressions) if node in inside]


def operands(script: Script, check: ast.stmt, values: Mapping[str, Any]) -> Operands:
    recorded = (values.get(str(number)) or {} for number in operand_numbers(script, check))
    return [value.get("literal") for value in recorded]


def _names(node: ast.AST) -> set[str]:
    names = {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}
    return names | {node.name} if isinstance(node, Definition) else names


def feeding(script: Script, check: ast.stmt) -> frozenset[str]:
    """Every top-level statement that shares a variable with the check, at any remove."""
    imports = [node for node in script.tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    variables = bound(script.tree) - bound(ast.Module([*imports], []))
    kept = {script.top(check)}
    while True:
        used = {name for node in kept for name in _names(node)} & variables
        more = {node for node in script.tree.body if _names(node) & used} - kept
        if not more:
            return frozenset(map(ast.unparse, kept))
        kept |= more


def counts_differ(compiled: Operands, in_eager: Operands) -> bool:
    """Whether some whole number in the check depends on compiling."""
    pairs = zip(compiled, in_eager, strict=True)
    return any(ours != theirs and (ours or "").isdigit() for ours, theirs in pairs)


@dataclass(frozen=True)
class PinnedCheck:
    """What every smaller script must keep of the original's check."""

    text: str
    compiled: Operands  # None where any value will do
    in_eager: Operands
    statements: frozenset[str] = frozenset()  # that must stay too, where values prove nothing

    def find(self, script: Script) -> ast.stmt | None:
        """The check in a smaller script, unless an edit has changed it or what must stay."""
        if not self.statements <= {ast.unparse(node) for node in script.tree.body}:
            return None
        statements = (node for node in ast.walk(script.tree) if isinstance(node, ast.stmt))
        return next((node for node in statements if ast.unparse(node) == self.text), None)


def agree(wanted: Operands, found: Operands) -> bool:
    return all(value in (None, other) for value, other in zip(wanted, found, strict=True))
