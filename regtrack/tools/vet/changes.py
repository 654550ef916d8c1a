"""The lines that a patch adds to a build, and the functions around them."""

import ast
import difflib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from regtrack.tracker.model.build import Build
from regtrack.tracker.model.script import tree_of


class Statement(NamedTuple):
    """A new one, by its first line."""

    file: str
    line: int
    function: str
    code: str


class ChangedFunction(NamedTuple):
    """Lines are those of the patched file."""

    file: str
    first: int  # of its decorators
    last: int
    code: str
    statements: list[Statement]


def _lines(build: Build, file: str) -> list[str]:
    path = build.torch_folder.parent / file
    return path.read_text(errors="replace").split("\n") if path.is_file() else []


def changed_functions(
    stock: Build, patched: Build, files: Sequence[str]
) -> Iterator[ChangedFunction]:
    for file in (file for file in files if file.endswith(".py")):
        lines = _lines(patched, file)
        steps = difflib.SequenceMatcher(None, _lines(stock, file), lines).get_opcodes()
        new = {
            line + 1
            for kind, _, _, start, end in steps
            if kind != "equal"
            for line in range(start, end)
        }
        for node in ast.walk(tree_of("\n".join(lines))):
            if not isinstance(node, ast.FunctionDef):
                continue
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            last = node.end_lineno or first
            if new.intersection(range(first, last + 1)):
                inner = (each for part in node.body for each in ast.walk(part))
                statements = {each.lineno for each in inner if isinstance(each, ast.stmt)}
                if ast.get_docstring(node):
                    statements.discard(node.body[0].lineno)
                code = "\n".join(lines[first - 1 : last])
                added = [
                    Statement(file, line, node.name, lines[line - 1].strip())
                    for line in sorted(statements & new)
                ]
                yield ChangedFunction(file, first, last, code, added)
