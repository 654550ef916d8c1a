"""Carry out an edit, and drop what it leaves unused."""

import ast
import re
from collections.abc import Iterator

from regtrack.tools.scripts.script import Script, TreeEdit
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    blocks,
    functions_of,
    last_name,
    nodes_of,
    own_nodes,
    reads,
    rewritten,
    undefined,
    undefined_names,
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


def _is_unread(target: ast.expr, variables: set[str], attributes: set[str]) -> bool:
    if isinstance(target, ast.Attribute):
        return last_name(target.value) == "self" and target.attr not in attributes
    return isinstance(target, ast.Name) and target.id not in variables


def unused_assignments(tree: ast.Module) -> Iterator[tuple[str, ast.AST]]:
    """Those of variables, or of attributes of `self`, that nothing reads. Each has a key."""
    attributes = {n.attr for n in nodes_of(tree, ast.Attribute) if isinstance(n.ctx, ast.Load)}
    for scope in (tree, *functions_of(tree)):
        used = {name.id for name in reads(scope)}
        for node in own_nodes(scope):
            if isinstance(node, ast.Global | ast.Nonlocal):
                used.update(node.names)
        for node in own_nodes(scope):
            targets = _targets(node)
            if targets and all(_is_unread(each, used, attributes) for each in targets):
                yield f"{getattr(scope, 'name', '')} {ast.unparse(targets[0])}", node


def registers(node: ast.AST) -> bool:
    """Whether it is a definition that a decorator hands to a registry."""
    decorators = getattr(node, "decorator_list", ())
    return any(re.search("regist|impl|custom_op", ast.unparse(each)) for each in decorators)


def _does_nothing(node: ast.stmt, block: list[ast.stmt]) -> bool:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]) == ast.unparse(node.value)
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Name | ast.Constant)
    return isinstance(node, ast.Pass) and len(block) > 1


def _unused(tree: ast.Module) -> Changes:
    """Definitions and imports that nothing names, and statements that do nothing."""
    loaded = (n for n in ast.walk(tree) if isinstance(getattr(n, "ctx", None), ast.Load))
    mentioned = set(map(last_name, loaded))
    named = {name.id for name in nodes_of(tree, ast.Name)} | {"*"}
    changes: Changes = {}
    for _, block in blocks(tree):
        for node in block:
            is_future = getattr(node, "module", "") == "__future__"
            if isinstance(node, Definition):
                is_called_unseen = registers(node) or _CALLED_BY_OTHERS.fullmatch(node.name)
                if node.name not in mentioned and not is_called_unseen:
                    changes[node] = None
            elif isinstance(node, ast.Import | ast.ImportFrom) and not is_future:
                idle = [a for a in node.names if (a.asname or a.name).split(".")[0] not in named]
                changes |= dict.fromkeys([node] if idle == node.names else idle)
            elif _does_nothing(node, block):
                changes[node] = None
    return changes


def _never_set(tree: ast.Module) -> set[str]:
    """Attributes read from `self` that nothing in the script could have given it."""
    read = set()
    given = set()
    for node in ast.walk(tree):
        if not isinstance(node, ast.Attribute):
            given |= {getattr(node, key, None) for key in ("name", "id")}
            if isinstance(node, ast.Constant):
                given.add(node.value)
        elif not isinstance(node.ctx, ast.Load):
            given.add(node.attr)
        elif last_name(node.value) == "self":
            read.add(node.attr)
    return read - given


def _has_effect(node: ast.AST) -> bool:
    """Whether an assignment holds a call that is not there for its value."""
    calls = (ast.unparse(each.func) for each in nodes_of(node, ast.Call))
    return any(_THE_POINT.search(call) and "optim" not in call for call in calls)


def applied(script: Script, edit: TreeEdit, *, thorough: bool) -> Script | None:
    """None where the result could not even start. `thorough` drops assignments that fall idle."""
    try:
        result = Script(ast.unparse(rewritten(script.tree, edit.changes)))
        idle = {key for key, _ in unused_assignments(script.tree)}
        excused = undefined_names(script.tree)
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
