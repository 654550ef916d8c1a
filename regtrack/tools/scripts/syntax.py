"""Reading and rewriting syntax trees without changing the original."""

import ast
import builtins
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeGuard, TypeVar, cast

from regtrack.support.syntax import parse_expression, parse_module

N = TypeVar("N", bound=ast.AST)
Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Changes = dict[ast.AST, ast.AST | Sequence[ast.AST] | None]  # None removes the node
_KNOWN = {*dir(builtins), "__file__"}


def expression(code: str) -> ast.expr:
    return parse_expression(code)


def statements(code: str) -> list[ast.stmt]:
    return parse_module(code).body


def assign(target: ast.expr | str, value: ast.expr) -> ast.stmt:
    return ast.Assign(
        [ast.Name(target, ast.Store()) if isinstance(target, str) else target], value, lineno=0
    )


def rewritten(node: N, changes: Mapping[ast.AST, Any]) -> N:
    """A copy with these changes, which also apply inside what they put in."""

    def visit(item: Any, inside: frozenset[ast.AST]) -> Any:
        if isinstance(item, list | tuple):
            kept = []
            for was in item:
                now = visit(was, inside)
                if isinstance(now, list):
                    kept += now
                elif now is not None or was is None:
                    kept.append(now)
            return kept
        if not isinstance(item, ast.AST):
            return item
        if item in changes and item not in inside:
            return visit(changes[item], inside | {item})
        fields = {name: visit(value, inside) for name, value in ast.iter_fields(item)}
        if fields.get("body") == [] and not isinstance(item, ast.Module):
            fields["body"] = [ast.Pass()]
        made = type(item)(**fields)
        vars(made)["lineno"] = 0
        return made

    return cast(N, visit(node, frozenset()))


def size(node: ast.AST) -> float:
    """What a reader pays: mostly statements, then expressions, and a little for large numbers."""
    total = 0.0
    for inner in ast.walk(node):
        if isinstance(inner, ast.Constant):
            total += 0.4
            if type(inner.value) is int:
                total += min(abs(inner.value).bit_length(), 40) / 100
        elif isinstance(inner, ast.Pass):
            total += 3
        elif isinstance(inner, Definition):
            total += 10
        elif isinstance(inner, ast.stmt):
            total += 6
        elif isinstance(inner, ast.expr | ast.arg | ast.alias | ast.keyword):
            total += 1
    return total


def code_lines(source: str) -> int:
    return sum(
        bool(line.strip()) and not line.lstrip().startswith("#") for line in source.split("\n")
    )


def nodes_of(tree: ast.AST, kind: type[N]) -> list[N]:
    return [node for node in ast.walk(tree) if isinstance(node, kind)]


def functions_of(tree: ast.AST) -> list[Function]:
    return [node for node in ast.walk(tree) if isinstance(node, Function)]


def blocks(tree: ast.AST) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    for node in ast.walk(tree):
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list) and block:
                yield node, block


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Those of a module or function, with the definitions in it but not what is in those."""
    pending = [*ast.iter_child_nodes(scope)]
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, Definition):
            pending += ast.iter_child_nodes(node)


def bound(scope: ast.AST) -> set[str]:
    names = set()
    outer = set()
    for node in own_nodes(scope):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            outer.update(node.names)
        elif isinstance(name := getattr(node, "name", None), str):
            names.add(name)
    return names - outer


def bound_by(statement: ast.stmt) -> set[str]:
    return bound(ast.Module([statement], []))


def reads(scope: ast.AST) -> Iterator[ast.Name]:
    """Each use of a name in a scope, and in inner ones that do not bind it for themselves."""
    for node in own_nodes(scope):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield node.target
        elif isinstance(node, Definition):
            local = bound(node) if isinstance(node, Function) else set()
            yield from (name for name in reads(node) if name.id not in local)


def undefined(tree: ast.Module) -> list[ast.Name]:
    """The uses of names that nothing binds. A class's body may use the members of a class."""
    declared = {name for each in nodes_of(tree, ast.Global) for name in each.names}
    known = bound(tree) | declared | _KNOWN
    if "*" in known:
        return []
    classes = nodes_of(tree, ast.ClassDef)
    members = {name for each in classes for name in bound(each)}
    in_bodies = {node for each in classes for node in own_nodes(each)}
    unknown = (name for name in reads(tree) if name.id not in known)
    return [name for name in unknown if not (name.id in members and name in in_bodies)]


def undefined_names(tree: ast.Module) -> set[str]:
    return {name.id for name in undefined(tree)}


def last_name(node: ast.AST | None) -> str:
    return getattr(node, "attr", "") or getattr(node, "id", "")


def fresh(name: str, taken: Iterable[str]) -> str:
    used = {*taken, *_KNOWN}
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in used)


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", "_", name).lower()


def is_plain(node: ast.AST) -> bool:
    """Whether it is a literal."""
    kinds = ast.Constant | ast.Tuple | ast.List | ast.UnaryOp | ast.unaryop | ast.expr_context
    return all(isinstance(inner, kinds) for inner in ast.walk(node))


def is_main_guard(node: ast.AST) -> TypeGuard[ast.If]:
    """Whether it is `if __name__ == "__main__"`."""
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"
