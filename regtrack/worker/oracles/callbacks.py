"""Callbacks: the functions of a script that torch might call, such as a backend or a `forward`."""

from __future__ import annotations

import ast


def callback_lines(tree: ast.Module, *, is_main: bool) -> set[int]:
    """The lines of every function, except those that only the script's own top level can reach.

    Such a function is a plain one at the top of the main file. Its name is only ever called, and
    never from a callback.
    """
    nodes = list(ast.walk(tree))
    functions = [n for n in nodes if isinstance(n, (ast.FunctionDef, ast.AsyncFunctionDef))]
    lambdas = [node for node in nodes if isinstance(node, ast.Lambda)]
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = [each for each in functions if is_main and each in tree.body and not each.decorator_list]
    while True:
        lines = {
            line
            for each in (*functions, *lambdas)
            if each not in own
            for line in range(each.lineno, (each.end_lineno or 0) + 1)
        }
        reached = {name.id for name in names if name not in callees or name.lineno in lines}
        if not any(each.name in reached for each in own):
            return lines
        own = [each for each in own if each.name not in reached]
