"""Carry out an edit, and drop what it leaves unused."""

import ast
import re
from collections.abc import Iterator

from regtrack.tools.scripts.script import Edit, Script
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    Function,
    blocks,
    last_name,
    own_nodes,
    reads,
    rewritten,
    undefined,
)

_CALLED_BY_OTHERS = re.compile(r"__\w+__|forward|backward|setup_context|jvp|vmap|test.*|Test.*|_")
_THE_POINT = re.compile(r"compile|export|backward|fast|opt")


def _targets(node: ast.AST) -> list[ast.expr]:
    targets: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        targets = node.targets
    elif isinstance(node, ast.AnnAssign):
        targets = [node.target]
    return [each for target in targets for each in getattr(target, "elts", [target])]


def unused_assignments(tree: ast.Module) -> Iterator[tuple[str, ast.AST]]:
    attributes = {
        n.attr
        for n in ast.walk(tree)
        if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Load)
    }
    for scope in (node for node in ast.walk(tree) if isinstance(node, Function | ast.Module)):
        used = {name.id for name in reads(scope)}
        used.update(
            name
            for n in own_nodes(scope)
            if isinstance(n, ast.Global | ast.Nonlocal)
            for name in n.names
        )
        for node in own_nodes(scope):
            idle = [
                t.id not in used
                if isinstance(t, ast.Name)
                else isinstance(t, ast.Attribute)
                and last_name(t.value) == "self"
                and t.attr not in attributes
                for t in _targets(node)
            ]
            if idle and all(idle):
                yield f"{getattr(scope, 'name', '')} {ast.unparse(_targets(node)[0])}", node


def registers(node: ast.AST) -> bool:
    """Whether it is a definition that a decorator hands to a registry."""
    decorators = getattr(node, "decorator_list", ())
    return any(re.search("regist|impl|custom_op", ast.unparse(each)) for each in decorators)


def _unused(tree: ast.Module) -> Changes:
    mentioned = {
        last_name(n) for n in ast.walk(tree) if isinstance(getattr(n, "ctx", None), ast.Load)
    }
    named = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name)} | {"*"}
    changes: Changes = {}
    for _, block in blocks(tree):
        for node in block:
            if isinstance(node, Definition):
                if (
                    node.name not in mentioned
                    and not registers(node)
                    and not _CALLED_BY_OTHERS.fullmatch(node.name)
                ):
                    changes[node] = None
            elif (
                isinstance(node, ast.Import | ast.ImportFrom)
                and getattr(node, "module", "") != "__future__"
            ):
                idle = [
                    a for a in node.names if (a.asname or a.name).partition(".")[0] not in named
                ]
                changes |= dict.fromkeys([node] if len(idle) == len(node.names) else idle)
            elif (
                (isinstance(node, ast.Pass) and len(block) > 1)
                or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Name | ast.Constant))
                or (
                    isinstance(node, ast.Assign)
                    and ast.unparse(node.targets[0]) == ast.unparse(node.value)
                )
            ):
                changes[node] = None
    return changes


def _never_set(tree: ast.Module) -> set[str]:
    """Attributes read from `self` that nothing in the script could have given it."""
    read = set()
    given = set()
    for node in ast.walk(tree):
        if not isinstance(node, ast.Attribute):
            given |= {getattr(node, key, None) for key in ("name", "id")}
            given |= {node.value} if isinstance(node, ast.Constant) else set()
        elif not isinstance(node.ctx, ast.Load):
            given.add(node.attr)
        elif last_name(node.value) == "self":
            read.add(node.attr)
    return read - given


def _has_effect(node: ast.AST) -> bool:
    """Whether an assignment holds a call that is not there for its value."""
    calls = (ast.unparse(each.func) for each in ast.walk(node) if isinstance(each, ast.Call))
    return any(_THE_POINT.search(call) and "optim" not in call for call in calls)


def applied(script: Script, edit: Edit, *, thorough: bool) -> Script | None:
    """None where the result could not even start. `thorough` drops assignments that fall idle."""
    try:
        result = Script(ast.unparse(rewritten(script.tree, edit.changes)))
        idle = {key for key, _ in unused_assignments(script.tree)}
        excused = {name.id for name in undefined(script.tree)}
        for _ in range(50):
            changes = _unused(result.tree)
            if thorough:
                for key, node in unused_assignments(result.tree):
                    if key not in idle and not _has_effect(node):
                        changes[node] = None
            if lacking := [name for name in undefined(result.tree) if name.id not in excused]:
                if not edit.cascade:
                    return None
                changes = dict.fromkeys(map(result.statement, lacking))
            if not changes:
                break
            result = Script(ast.unparse(rewritten(result.tree, changes)))
        compile(result.tree, "", "exec")
    except (SyntaxError, ValueError, TypeError, AttributeError, RecursionError):
        return None
    return result if _never_set(result.tree) <= _never_set(script.tree) else None
