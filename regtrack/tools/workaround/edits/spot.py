"""One line of a user's file, and edits around it that leave the rest of the text as it is."""

import ast
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regtrack.tools.scripts.syntax import blocks
from regtrack.tracker.model.script import tree_of


class Rewrite(NamedTuple):
    """A whole file after one edit."""

    source: str
    assumes: str = ""  # a condition in the user's own terms


def _head(statement: ast.stmt) -> list[ast.AST]:
    """The parts of a statement that are not blocks of other statements."""
    return [
        part
        for part in ast.iter_child_nodes(statement)
        if not isinstance(part, ast.stmt | ast.ExceptHandler)
    ]


@dataclass(frozen=True)
class Spot:
    """The innermost statement on a line, inside a function."""

    source: str
    function: ast.FunctionDef
    block: list[ast.stmt]
    statement: ast.stmt

    @classmethod
    def at(cls, source: str, line: int) -> "Spot | None":
        def holds(node: ast.stmt) -> bool:
            return node.lineno <= line <= (node.end_lineno or 0)

        tree = tree_of(source)
        functions = [n for n in ast.walk(tree) if isinstance(n, ast.FunctionDef) and holds(n)]
        if not functions:
            return None
        places = [
            (block, each) for _, block in blocks(functions[-1]) for each in block if holds(each)
        ]
        if not places:
            return None
        # In `if c: return x` on one line, it is the `if` that asks.
        block, statement = max(places, key=lambda place: place[1].lineno)
        return cls(source, functions[-1], block, statement)

    @property
    def rest(self) -> list[ast.stmt]:
        """What follows it in its block."""
        return self.block[self.block.index(self.statement) + 1 :]

    @property
    def names(self) -> set[str]:
        return {
            getattr(node, "id", "") or getattr(node, "arg", "") for node in ast.walk(self.function)
        }

    def expressions(self) -> Iterator[ast.expr]:
        """Those of the statement itself, outermost first."""
        for part in _head(self.statement):
            yield from (node for node in ast.walk(part) if isinstance(node, ast.expr))

    def is_read_outside(self, name: str) -> bool:
        inside = set(ast.walk(self.statement))
        reads = (n for n in ast.walk(self.function) if isinstance(n, ast.Name) and n not in inside)
        return any(node.id == name and isinstance(node.ctx, ast.Load) for node in reads)

    def replaced(self, *changes: tuple[Sequence[ast.stmt | ast.expr], str]) -> str:
        """The file with each run of nodes replaced by some code. No two runs may overlap."""
        lines = self.source.encode().split(b"\n")  # a column counts bytes
        for nodes, code in sorted(changes, key=lambda c: (-c[0][0].lineno, -c[0][0].col_offset)):
            first = nodes[0]
            last = nodes[-1]
            end = last.end_lineno or 0
            before = lines[first.lineno - 1][: first.col_offset].decode()
            after = lines[end - 1][last.end_col_offset :].decode()
            is_elif = lines[first.lineno - 1][first.col_offset :].startswith(b"elif")
            if is_elif:
                code = "else:\n" + textwrap.indent(code, "    ")
            margin = before[: len(before) - len(before.lstrip())]
            text = before + code.replace("\n", "\n" + margin) + after
            lines[first.lineno - 1 : end] = text.encode().split(b"\n") if text.strip() else []
        return b"\n".join(lines).decode()

    def becomes(self, code: str) -> str:
        return self.replaced(([self.statement], code))

    def preceded(self, code: str) -> str:
        """The file with one line of code before the statement, or before the `if` of an `elif`."""
        lines = self.source.split("\n")
        number = self.statement.lineno - 1
        margin = lines[number][: len(lines[number]) - len(lines[number].lstrip())]
        while (
            lines[number].startswith(f"{margin}elif") or lines[number][len(margin) :][:1] in " \t"
        ):
            number -= 1
        return "\n".join([*lines[:number], margin + code, *lines[number:]])
