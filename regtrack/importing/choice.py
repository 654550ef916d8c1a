"""Which blocks of a report make the reproducer."""

import ast
import builtins
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from regtrack.importing.blocks import Block, parse
from regtrack.support.errors import InputError

# Names that reports use without importing them.
USUAL_IMPORTS = {
    "os": "import os",
    "sys": "import sys",
    "math": "import math",
    "np": "import numpy as np",
    "torch": "import torch",
    "nn": "import torch.nn as nn",
    "F": "import torch.nn.functional as F",
    "dist": "import torch.distributed as dist",
    **{
        name: f"import {name}"
        for name in ("copy", "functools", "random", "time", "traceback", "unittest")
    },
    **{name: f"from typing import {name}" for name in ("Any", "Dict", "List", "Optional", "Tuple")},
    "Tensor": "from torch import Tensor",
    "Dim": "from torch.export import Dim",
    "export": "from torch.export import export",
    "dataclass": "from dataclasses import dataclass",
    "make_fx": "from torch.fx.experimental.proxy_tensor import make_fx",
    "TestCase": "from torch.testing._internal.common_utils import TestCase",
    "run_tests": "from torch.testing._internal.common_utils import run_tests",
    "CompileCounter": "from torch._dynamo.testing import CompileCounter",
    "same": "from torch._dynamo.testing import same",
}


def _bound(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.arg):
            names.add(node.arg)
        elif isinstance(name := getattr(node, "name", None), str):
            names.add(name)
    return names


def undefined(tree: ast.AST) -> set[str]:
    bound = _bound(tree)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    return set() if "*" in bound else used - bound - {*dir(builtins), "__file__"}


def _missing(tree: ast.AST) -> set[str]:
    return undefined(tree) - USUAL_IMPORTS.keys()


@dataclass(frozen=True)
class Choice:
    blocks: tuple[Block, ...]

    @property
    def code(self) -> str:
        return "\n".join(block.code for block in self.blocks)

    @property
    def tree(self) -> ast.Module:
        return parse(self.code) or ast.Module([], [])

    @cached_property
    def missing(self) -> set[str]:
        return _missing(self.tree)

    @property
    def merit(self) -> tuple[object, ...]:
        code, tree = self.code, self.tree
        tests = re.search(r"(?m)^\s*def test", code)
        definitions = ast.FunctionDef | ast.ClassDef | ast.Import | ast.ImportFrom
        acts = any(
            isinstance(node, ast.Call)
            for statement in tree.body
            if not isinstance(statement, definitions)
            for node in ast.walk(statement)
        )
        generated = "async_compile" in code or "# AOT ID" in code  # Inductor's output, not a repro
        compiles = any(
            word in code for word in ("compile", "export", "make_fx", "_dynamo", "_inductor")
        )
        first = self.blocks[0]
        return (
            not self.missing,
            not generated,
            acts or bool(tests),
            compiles,
            -first.post,
            -first.number,
            len(self.blocks),
        )


def _completed(block: Block, earlier: Sequence[Block]) -> Choice:
    """The block, after those earlier ones that define what it uses or configure torch."""
    chosen = [block]
    for other in reversed(earlier):
        tree = other.tree
        exported = set().union(
            *(
                _bound(s) if not isinstance(s, ast.FunctionDef | ast.ClassDef) else {s.name}
                for s in tree.body
            )
        )
        wanted = Choice(tuple(chosen))
        only_sets_up = all(
            isinstance(s, ast.Import | ast.ImportFrom | ast.Assign) for s in tree.body
        )
        sets_up = (
            only_sets_up
            and "import torch" in other.code
            and "torch" in undefined(wanted.tree)
            and not _missing(tree)
        )
        if exported & wanted.missing or (sets_up and other.post == block.post):
            chosen.insert(0, other)
    return Choice(tuple(chosen))


def choose(blocks: Sequence[Block], numbers: Sequence[int]) -> Choice | None:
    python = [block for block in blocks if block.code]
    if numbers:
        usable = {block.number: block for block in python}
        for number in set(numbers) - usable.keys():
            tip = (
                f"The blocks with Python are {', '.join(map(str, usable))}."
                if usable
                else "No block has any."
            )
            raise InputError(f"Block {number} holds no Python code.", tip)
        return Choice(tuple(usable[number] for number in numbers))
    choices = [_completed(block, python[max(0, n - 20) : n]) for n, block in enumerate(python)]
    about_torch = [
        c for c in choices if "torch" in c.code or undefined(c.tree) & {"nn", "F", "dist"}
    ]
    if len(about_torch) == 1:
        return about_torch[0]
    return max(about_torch, key=lambda choice: choice.merit, default=None)
