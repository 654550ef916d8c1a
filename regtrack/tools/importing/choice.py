"""Which blocks of a report make the reproducer."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from regtrack.support.errors import InputError
from regtrack.tools.importing.blocks import Block, tree_of
from regtrack.tools.scripts.syntax import bound, bound_by, nodes_of, undefined_names

_COMPILING = ("compile", "export", "make_fx", "_dynamo", "_inductor")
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
    "display": "display = print",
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


@dataclass(frozen=True, eq=False)
class _Part:
    """What choosing needs to know of one block. It is read once, however many choices hold it."""

    block: Block
    bound: set[str]
    exported: set[str]  # the names that a later block can use
    undefined: set[str]
    sets_up: bool  # it only imports torch and configures it
    acts: bool  # it calls something, or is a test
    generated: bool  # it is Inductor's output, not a repro
    compiles: bool
    about_torch: bool


def _part(block: Block) -> _Part:
    code = block.code
    tree = block.tree
    exported: set[str] = set()
    acts = bool(re.search(r"(?m)^[ \t]*def test", code))
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            exported.add(statement.name)
        else:
            exported |= bound_by(statement)
            acts = acts or bool(nodes_of(statement, ast.Call))
    lacking = undefined_names(tree)
    simple = all(isinstance(s, ast.Import | ast.ImportFrom | ast.Assign) for s in tree.body)
    return _Part(
        block,
        bound=bound(tree),
        exported=exported,
        undefined=lacking,
        sets_up=simple and "import torch" in code and lacking <= USUAL_IMPORTS.keys(),
        acts=acts,
        generated="async_compile" in code or "# AOT ID" in code,
        compiles=any(word in code for word in _COMPILING),
        about_torch="torch" in code or bool(lacking & {"nn", "F", "dist"}),
    )


@dataclass(frozen=True)
class Choice:
    """Some blocks of a report, which run in this order as one script."""

    parts: tuple[_Part, ...]
    undefined: set[str]  # the names that they use and none of them binds

    @classmethod
    def of(cls, parts: Sequence[_Part], lacking: set[str]) -> "Choice":
        for part in parts:
            lacking = set() if "*" in part.bound else lacking - part.bound
        return cls(tuple(parts), lacking)

    @property
    def blocks(self) -> list[Block]:
        return [part.block for part in self.parts]

    @property
    def code(self) -> str:
        return "\n".join(block.code for block in self.blocks)

    @property
    def tree(self) -> ast.Module:
        return tree_of(self.code)

    @property
    def missing(self) -> set[str]:
        """The undefined names that no usual import would supply."""
        return self.undefined - USUAL_IMPORTS.keys()

    @property
    def is_program(self) -> bool:
        """Whether it compiles something, and runs by itself."""
        return all(self.merit[:4])

    @property
    def may_be_repro(self) -> bool:
        """Whether it does something and lacks nothing, even if it names no compiler."""
        return all(self.merit[:3])

    @property
    def merit(self) -> tuple[object, ...]:
        first = self.parts[0].block
        return (
            not self.missing,
            not any(part.generated for part in self.parts),
            any(part.acts for part in self.parts),
            any(part.compiles for part in self.parts),
            -first.post,
            -first.number,
            len(self.parts),
        )


def _completed(parts: Sequence[_Part]) -> Iterator[Choice]:
    """Each block, after those earlier ones that define what it uses or that configure torch."""
    definers: dict[str, Choice] = {}  # for each name, the choice whose last block defined it last
    setups: dict[int, _Part] = {}  # by post
    for part in parts:
        wanted = (part.undefined - USUAL_IMPORTS.keys()) & definers.keys()
        earlier = {id(definers[name]): definers[name] for name in wanted}.values()
        members = {part, *(member for choice in earlier for member in choice.parts)}
        lacking = part.undefined.union(*(choice.undefined for choice in earlier)) - wanted
        choice = Choice.of([*members], lacking)
        if "torch" in choice.undefined and (setup := setups.get(part.block.post)):
            members.add(setup)
        choice = Choice.of(sorted(members, key=lambda each: each.block.number), choice.undefined)
        yield choice
        definers.update(dict.fromkeys(part.exported, choice))
        if part.sets_up:
            setups[part.block.post] = part


def choose(
    blocks: Sequence[Block], numbers: Sequence[int], post: int | None = None
) -> Choice | None:
    """The blocks with these numbers, or else the best reproducer, from this post if it has one."""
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
        parts = [_part(usable[number]) for number in numbers]
        return Choice.of(parts, {name for part in parts for name in part.undefined})
    choices = candidates(python)
    linked = [choice for choice in choices if choice.blocks[-1].post == post]
    return max(linked or choices, key=lambda choice: choice.merit, default=None)


def candidates(blocks: Sequence[Block]) -> list[Choice]:
    """Each block that uses torch, with the earlier ones that it builds on."""
    choices = _completed([_part(block) for block in blocks if block.code])
    return [choice for choice in choices if any(part.about_torch for part in choice.parts)]
