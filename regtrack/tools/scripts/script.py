"""One version of a script, with the values that its expressions took in eager."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, cast

from regtrack.support.syntax import parse_module
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    bound,
    last_name,
    rewritten,
    size,
    statements,
)

_RECORDED = (
    ast.Name
    | ast.Attribute
    | ast.Call
    | ast.Subscript
    | ast.BinOp
    | ast.UnaryOp
    | ast.Compare
    | ast.BoolOp
    | ast.IfExp
    | ast.ListComp
)
_UNRECORDED = ("annotation", "returns", "decorator_list", "bases", "pattern", "type")


class TreeEdit(NamedTuple):
    """One way to make a script smaller, as changes to its syntax tree."""

    key: str  # the same edit of a later version has the same key
    gain: float  # a guess, which sets the order of trying
    changes: Changes
    cascade: bool = False  # also delete the statements that it leaves with an undefined name


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    for field, value in ast.iter_fields(node):
        if field in _UNRECORDED:
            continue
        children = value if isinstance(value, list) else [value]
        for child in children:
            if isinstance(child, ast.AST) and not isinstance(child, ast.JoinedStr):
                loaded = isinstance(getattr(child, "ctx", ast.Load()), ast.Load)
                layer = last_name(getattr(child, "value", None)) == "self"
                if isinstance(child, _RECORDED) and loaded and (field != "func" or layer):
                    yield child
                yield from _expressions(child)


class Script:
    """A parsed script. `values` says what each of its expressions came to."""

    def __init__(self, source: str, values: Mapping[str, Any] | None = None) -> None:
        self.source = source
        self.tree = parse_module(source)
        self._values = values or {}

    @cached_property
    def size(self) -> float:
        return size(self.tree)

    @cached_property
    def expressions(self) -> list[ast.expr]:
        return [*_expressions(self.tree)]

    def marked(self) -> str:
        """The script, made to report the value of each expression."""
        changes = self._marks(range(len(self.expressions)))
        for n, name, statement in self._captures():
            note = f"try: __record__({~n}, {name.id})\nexcept NameError: pass"
            before = cast(list[ast.stmt], changes.get(statement, [statement]))
            changes[statement] = [*statements(note), *before]
        return ast.unparse(rewritten(self.tree, changes))

    def marked_at(self, numbers: Iterable[int]) -> str:
        """The script, made to report the values of only these expressions."""
        return ast.unparse(rewritten(self.tree, self._marks(numbers)))

    def _marks(self, numbers: Iterable[int]) -> Changes:
        record = ast.Name("__record__", ast.Load())
        nodes = self.expressions
        return {nodes[n]: ast.Call(record, [ast.Constant(n), nodes[n]], []) for n in numbers}

    def _captures(self) -> Iterator[tuple[int, ast.Name, ast.stmt]]:
        """Uses of a function's variables in a closure, and the statement that makes the closure."""
        for n, node in enumerate(self.expressions):
            if not isinstance(node, ast.Name):
                continue
            scopes = [s for s in self.around(node) if isinstance(s, ast.Lambda | ast.FunctionDef)]
            for inner, outer in pairwise(scopes):
                if isinstance(outer, ast.FunctionDef) and node.id in bound(outer) - bound(inner):
                    yield n, node, self.statement(inner)

    def _reported(self, numbered: Iterable[tuple[int, ast.AST]]) -> dict[ast.AST, dict[str, Any]]:
        found = ((node, self._values.get(str(n))) for n, node in numbered)
        return {node: value for node, value in found if isinstance(value, dict)}

    @cached_property
    def captured(self) -> dict[ast.AST, dict[str, Any]]:
        """Their values as the closure was made. A branch of `torch.cond` reports none itself."""
        return self._reported((~n, node) for n, node, _ in self._captures())

    @cached_property
    def values(self) -> dict[ast.AST, dict[str, Any]]:
        return self._reported(enumerate(self.expressions))

    def kind(self, node: ast.AST) -> str:
        return str(self.values.get(node, {}).get("kind", ""))

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        return {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            yield (node := self.parents[node])

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.around(node)) if isinstance(each, ast.stmt))

    def scope(self, node: ast.AST) -> ast.AST:
        return next(each for each in self.around(node) if isinstance(each, Definition | ast.Module))

    def top(self, node: ast.AST) -> ast.AST:
        return [node, *self.around(node)][-2]

    @cached_property
    def names(self) -> set[str]:
        nodes = ast.walk(self.tree)
        return {
            name
            for n in nodes
            for key in ("id", "arg", "name")
            if isinstance(name := getattr(n, key, None), str)
        }

    @cached_property
    def _definitions(self) -> dict[str, list[ast.AST]]:
        found: dict[str, list[ast.AST]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, Definition) and node.name not in ("forward", "__init__"):
                found.setdefault(node.name, []).append(node)
            elif isinstance(node, ast.Assign) and (name := last_name(node.targets[0])):
                found.setdefault(name, []).append(node)
        return {name: nodes for name, nodes in found.items() if len(nodes) == 1}

    def _uses(self, node: ast.AST) -> set[str]:
        return {last_name(inner) for inner in ast.walk(node)} & self._definitions.keys()

    @cached_property
    def _closures(self) -> dict[str, set[str]]:
        direct = {name: self._uses(nodes[0]) for name, nodes in self._definitions.items()}
        closures = {}
        for name in direct:
            reached = {name}
            pending = [name]
            while pending:
                pending += (new := direct[pending.pop()] - reached)
                reached |= new
            closures[name] = reached
        return closures

    @cached_property
    def _sizes(self) -> dict[str, float]:
        return {name: size(nodes[0]) for name, nodes in self._definitions.items()}

    def _needs(self, node: ast.AST) -> set[str]:
        return {name for used in self._uses(node) for name in self._closures[used]}

    def saving(self, old: ast.AST, new: ast.AST | None = None) -> float:
        """What goes with a node, counting the definitions that it may be the last to need."""
        freed = self._needs(old) - (self._needs(new) if new else set())
        return size(old) - (size(new) if new else 0) + sum(self._sizes[name] for name in freed) / 2

    def key(self, verb: str, node: ast.AST, more: str = "") -> str:
        where = ".".join(each.name for each in self.around(node) if isinstance(each, Definition))
        text = (
            ast.unparse(node).partition("\n")[0]
            if isinstance(node, ast.stmt)
            else ast.unparse(node)
        )
        return f"{verb} {where} {text} {more}"
