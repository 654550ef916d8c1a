"""A value that is a table, such as torch's dictionary of operators that can be made in-place.

Its entries have nothing to do with each other, so each is a change of its own.
"""

import ast
from typing import NamedTuple

from regtrack.tracker.grafting.modules import Unit


class TableEntry(NamedTuple):
    """One item of a table, and the lines of the statement that it has to itself."""

    key: str  # a dictionary's key, or else the item
    start: int
    stop: int


class Table(NamedTuple):
    """The entries of a statement's outermost dictionary, list, set or tuple."""

    entries: list[TableEntry]
    frame: list[str]  # the lines before the first entry and after the last


def _entries(node: ast.AST) -> list[TableEntry]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        items = [(key or value, value) for key, value in pairs]
    elif isinstance(node, ast.List | ast.Set | ast.Tuple):
        items = [(item, item) for item in node.elts]
    else:
        return []
    return [
        TableEntry(ast.unparse(key), key.lineno - 1, last.end_lineno or 0) for key, last in items
    ]


def table_of(unit: Unit) -> Table | None:
    """None unless each entry has lines of its own, and ends in a comma."""
    if unit.kind != "value" or not isinstance(node := unit.node, ast.Assign | ast.AnnAssign):
        return None
    entries = next(filter(None, map(_entries, ast.walk(node.value or node))), [])
    lines = unit.text.split("\n")
    previous = 1  # the first line has the name
    for entry in entries:
        if entry.start < previous or not lines[entry.stop - 1].split("  #")[0].endswith(","):
            return None
        previous = entry.stop
    if not entries:
        return None
    around = lines[: entries[0].start] + lines[entries[-1].stop :]
    return Table(entries, [line for line in around if not line.lstrip().startswith("#")])
