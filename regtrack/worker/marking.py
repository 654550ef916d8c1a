"""Compile a script with marks where it catches an error, or gives up for want of a GPU.

A mark runs no Python function and is dead code to Dynamo, so the script compiles as it did.
"""

from __future__ import annotations

import ast
import builtins
import collections
import re
import sys
import types
from importlib.machinery import SourceFileLoader
from typing import Any, Callable, Sequence

from .hooks import when_imported

_ASKS = re.compile(r"cuda.*(is_available|device_count)|accelerator.*is_available|HAS_(GPU|CUDA)")
_LEAVES = ("exit", "_exit", "quit")
state: Any = types.ModuleType("regtrack_marks")
state.tracing, state.exc_info = bool, sys.exc_info
state.caught = collections.deque(maxlen=500)
state.gave_up = []
state.reached = set()  # functions that `explain` has marked


def _dump(node: ast.AST) -> str:
    return ast.dump(node).replace("'", "")


def _mark(code: str, beside: ast.AST) -> ast.stmt:
    statement = ast.parse(f"if not __marks__.tracing(): __marks__.{code}").body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, beside)
    return statement


def _name(node: ast.AST) -> str:
    function = getattr(node, "func", None)
    return getattr(function, "attr", "") or getattr(function, "id", "")


def _fails(statements: Sequence[ast.stmt]) -> bool:
    """Whether the last of them fails for certain."""
    for last in statements[-1:]:
        value = getattr(last, "value", last)
        if isinstance(last, ast.Assert):
            return isinstance(last.test, ast.Constant) and not last.test.value
        if _name(value) in _LEAVES:
            return any(getattr(word, "value", 1) for word in getattr(value, "args", ()))
        return isinstance(last, ast.Raise) or _name(value) == "fail"
    return False


def _idle(statements: Sequence[ast.stmt]) -> bool:
    """Whether they do no more than say something and leave."""
    harmless = ("print", "warn", "warning", "error", "info", *_LEAVES)
    return all(
        isinstance(s, (ast.Pass, ast.Return, ast.Raise))
        or (isinstance(s, ast.Expr) and _name(s.value) in harmless)
        for s in statements
    )


class _Marker(ast.NodeTransformer):
    def __init__(self, tree: ast.AST, caught: bool) -> None:
        self._caught = caught
        checks = (n for n in ast.walk(tree) if isinstance(n, ast.Assert) or "assert" in _name(n))
        self._asserted = {n.id for c in checks for n in ast.walk(c) if isinstance(n, ast.Name)}

    def _expects(self, node: ast.Try, handler: ast.ExceptHandler) -> bool:
        """Whether the script would object if no error came."""
        flags = [
            target.id
            for s in handler.body
            if isinstance(s, ast.Assign) and getattr(s.value, "value", None) is True
            for target in s.targets
            if isinstance(target, ast.Name)
        ]
        return (
            (len(node.body) > 1 and _fails(node.body))
            or _fails(node.orelse)
            or bool(self._asserted.intersection(flags))
        )

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        for handler in node.handlers if self._caught else ():
            if not self._expects(node, handler):
                handler.body.insert(0, _mark("caught.append(__marks__.exc_info()[1])", handler))
        return node

    def visit_With(self, node: ast.With) -> ast.AST:
        self.generic_visit(node)
        if self._caught and any(_name(item.context_expr) == "suppress" for item in node.items):
            again: Any = ast.parse("try: pass\nexcept Exception: raise").body[0]
            for inner in ast.walk(again):
                ast.copy_location(inner, node)
            again.handlers[0].body.insert(0, _mark("caught.append(__marks__.exc_info()[1])", node))
            again.body, node.body = node.body, [again]
        return node

    def visit_If(self, node: ast.If) -> ast.AST:
        self.generic_visit(node)
        test = _dump(node.test)
        if _ASKS.search(test) and "Name(id=__marks__" not in test:
            lacking = re.search(r"Not\(\)|Lt\(\)|Eq\(\)", test)
            without, other = (node.body, node.orelse) if lacking else (node.orelse, node.body)
            does_the_work = re.search(
                r"Assert\(|assert|compile|export|id=(main|run|test|repro)",
                "".join(map(_dump, other)),
            )
            leaves = any(
                isinstance(s, (ast.Return, ast.Raise)) or _name(getattr(s, "value", s)) in _LEAVES
                for s in without
            )
            if _idle(without) and (leaves or does_the_work):
                without.insert(0, _mark(f"gave_up.append({node.lineno})", node))
        return node


def asks_for_gpu(line: str) -> bool:
    return bool(_ASKS.search(line))


def compile_marked(source: str | bytes, path: str, caught: bool) -> types.CodeType:
    tree: Any = compile(source, path, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    try:
        marked = _Marker(tree, caught).visit(tree)
        code: types.CodeType = compile(marked, path, "exec", dont_inherit=True)
    except (RecursionError, ValueError):
        code = compile(source, path, "exec", dont_inherit=True)
    return code


def install(is_users: Callable[[str], bool], caught: bool) -> None:
    """The user's modules are marked too, and never come from bytecode, which may be stale."""
    vars(builtins)["__marks__"] = state
    stock = SourceFileLoader.get_code

    def get_code(self: Any, name: str) -> Any:
        if not is_users(self.path):
            return stock(self, name)
        return compile_marked(self.get_data(self.path), self.path, caught)

    def on_compiler(module: Any) -> None:
        state.tracing = getattr(module, "is_dynamo_compiling", bool)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    when_imported("torch.compiler", on_compiler)
