"""Marks in an original file, by which the worker compares it with an edited one."""

import ast
from collections import Counter
from typing import NamedTuple

from regtrack.tools.scripts.syntax import Changes, expression, own_nodes, rewritten
from regtrack.tracker.model.script import parse
from regtrack.worker.protocol import COMPARE, NOTE

_Branch = ast.If | ast.IfExp | ast.While | ast.Assert


class Marked(NamedTuple):
    """An original file with its marks."""

    source: str
    functions: int  # that were edited
    tests: list[str]  # those that the edit replaces. Each must be seen to go both ways


def _functions(tree: ast.AST) -> list[ast.FunctionDef]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _tests(function: ast.FunctionDef) -> list[ast.expr]:
    return [node.test for node in own_nodes(function) if isinstance(node, _Branch)]


def _own_code(function: ast.FunctionDef) -> str:
    inner: Changes = {
        node: None for node in own_nodes(function) if isinstance(node, ast.FunctionDef)
    }
    return ast.dump(rewritten(function, inner))


def marked(original: str, edited: str) -> Marked | None:
    """None if the edit is not Python, or has other functions."""
    old = parse(original)
    new = parse(edited)
    if old is None or new is None or len(_functions(old)) != len(_functions(new)):
        return None
    changes: dict[ast.AST, object] = {}
    tests = []
    functions = 0
    in_order = (sorted(_functions(tree), key=lambda node: node.lineno) for tree in (old, new))
    for was, now in zip(*in_order, strict=True):
        if _own_code(was) == _own_code(now):
            continue
        functions += 1
        changes[was.body[0]] = [ast.Expr(expression(f"{COMPARE}()")), was.body[0]]
        before, after = (Counter(map(ast.unparse, _tests(each))) for each in (was, now))
        for test in _tests(was):
            if (code := ast.unparse(test)) in before - after:
                tests.append(f"`{code}` on line {test.lineno}")
                truth = ast.Call(expression("bool"), [test], [])
                changes[test] = ast.Call(expression(NOTE), [ast.Constant(tests[-1]), truth], [])
    return Marked(ast.unparse(rewritten(old, changes)), functions, tests)
