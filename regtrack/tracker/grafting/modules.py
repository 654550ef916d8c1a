"""A torch's Python source, as named statements that can be compared and moved."""

import ast
import gc
import re
import symtable
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from regtrack.support.files import digest, write_whole
from regtrack.support.syntax import parse_module

_OUTLINE_FORMAT = 1  # raise it when the same text would give other units
Function = ast.FunctionDef | ast.AsyncFunctionDef

Kind = Literal["function", "class", "import", "value", "statement"]


class Place(NamedTuple):
    """The same function, class or name in any build."""

    file: str
    key: str  # its qualified name, with its decorators where the name alone is ambiguous

    @property
    def name(self) -> str:
        return self.key.partition(" ")[0]

    @property
    def last(self) -> str:
        return self.name.rpartition(".")[2]


@contextmanager
def uncollected() -> Iterator[None]:
    """A syntax tree has no cycles, and looking for them triples the time."""
    was = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was:
            gc.enable()


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return parse_module(text)


def outer_names(text: str) -> set[str]:
    """The names that a statement takes from its module, less those only in annotations."""
    names = set[str]()
    tables = [symtable.symtable(f"from __future__ import annotations\n{text}", "", "exec")]
    for table in tables:  # it grows meanwhile
        names |= {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        tables += table.get_children()
    return names - {"__class__"}


_OPPOSITES = [
    (ast.Eq, ast.NotEq),
    (ast.Is, ast.IsNot),
    (ast.In, ast.NotIn),
    (ast.Lt, ast.GtE),
    (ast.Gt, ast.LtE),
    (ast.And, ast.Or),
]
_OPPOSITE: dict[type, type] = {a: b for pair in _OPPOSITES for a, b in (pair, pair[::-1])}


def _normal(test: ast.expr, *, negated: bool) -> ast.expr:
    """A condition with each `not` pushed inwards, so that two spellings of it are the same."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _normal(test.operand, negated=not negated)
    if isinstance(test, ast.BoolOp):
        operator = _OPPOSITE[type(test.op)]() if negated else test.op
        return ast.BoolOp(operator, [_normal(value, negated=negated) for value in test.values])
    if negated and isinstance(test, ast.Compare) and len(test.ops) == 1:
        return ast.Compare(test.left, [_OPPOSITE[type(test.ops[0])]()], test.comparators)
    return ast.UnaryOp(ast.Not(), test) if negated else test


class _Behaviour(ast.NodeTransformer):
    """Drops what cannot change a run: annotations, docstrings and the wording of errors."""

    def generic_visit(self, node: ast.AST) -> ast.AST:
        for field in ("annotation", "returns", "msg"):
            if hasattr(node, field):
                setattr(node, field, None)
        return super().generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], self.visit(node.value), lineno=0)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(_normal(node.test, negated=False))

    def visit_If(self, node: ast.If) -> ast.AST:
        # PyTorch has been respelling `assert x` as `if not x: raise AssertionError`.
        first = node.body[0]
        asserts = isinstance(first, ast.Raise) and "AssertionError" in ast.unparse(first)[:21]
        if asserts and not node.orelse:
            return ast.Assert(_normal(node.test, negated=True))
        return self.generic_visit(node)


@dataclass(frozen=True)
class Unit:
    """One statement of a module or a class. A nested function belongs to the outermost one."""

    key: str
    kind: Kind
    owner: tuple[str, ...]  # the classes around it
    first: int
    last: int
    indent: int
    anchor: int  # the last line of the statement that holds it in its module or class
    text: str  # without its indentation
    guarded: bool = False  # inside `if`, `try` or `with`

    @property
    def node(self) -> ast.stmt:
        return _parse(self.text).body[0]

    @cached_property
    def behaviour(self) -> str:
        return ast.unparse(_Behaviour().visit(self.node))

    @cached_property
    def decorators(self) -> list[str]:
        if not self.text.startswith("@"):
            return []
        head = re.split(r"(?m)^(?:async def|def|class) ", self.text, maxsplit=1)[0]
        function: Any = _parse(f"{head}def _(): ...").body[0]
        return [*map(ast.unparse, function.decorator_list)]

    @property
    def registers(self) -> list[str]:
        """Its decorators that hand it to a table of torch's."""
        return [text for text in self.decorators if re.search(r"regist|py_impl|_impl\b", text)]


def _statements(body: list[ast.stmt], anchor: int = 0) -> Iterator[tuple[ast.stmt, int, bool]]:
    for node in body:
        end = anchor or node.end_lineno or node.lineno
        if not isinstance(node, ast.If | ast.Try | ast.With):
            yield node, end, bool(anchor)
            continue
        typing_only = isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")
        inner = [*([] if typing_only else node.body), *getattr(node, "orelse", ())]
        yield from _statements(inner, end)


def _bound(node: ast.stmt) -> Iterator[tuple[str, ast.stmt | None]]:
    """Each name that a statement binds, and for an import a statement that binds it alone."""
    if isinstance(node, Function | ast.ClassDef):
        yield node.name, None
    elif isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            alone = type(node)(**{**vars(node), "names": [alias]})
            yield (alias.asname or alias.name).partition(".")[0], alone
    elif isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        for target in targets:
            for name in ast.walk(target):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                    yield name.id, None
    effect = isinstance(node, ast.Expr | ast.For | ast.AugAssign) and not isinstance(
        getattr(node, "value", None), ast.Constant
    )
    if effect or (isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Subscript)):
        # It registers something, or fills a table, and has only its own text for a name.
        text = ast.unparse(node)
        label = re.sub(r"\W+", "_", text[:60]).strip("_")
        yield f"<{label}> {zlib.crc32(text.encode())}", None


class Module:
    """One source file of torch, split into its units."""

    def __init__(self, text: str, outlines: Path | None = None) -> None:
        """What parsing finds is kept in `outlines`, since the same files come up for every bug."""
        self.text = text
        self.lines = text.split("\n")
        self.units: dict[str, Unit] = {}
        self.docstring_end = 0
        kept = outlines and outlines / digest(_OUTLINE_FORMAT, text)
        with uncollected():
            if not (kept and self._recall(kept)):
                with suppress(SyntaxError, ValueError):
                    self._read(_parse(text))
                if kept:
                    self._keep(kept)

    def _text(self, first: int, last: int, indent: int) -> str:
        return "\n".join(line.removeprefix(" " * indent) for line in self.lines[first - 1 : last])

    def _keep(self, path: Path) -> None:
        bare = [u if u.kind == "import" else replace(u, text="") for u in self.units.values()]
        write_whole(path, msgspec.msgpack.encode((self.docstring_end, bare)))

    def _recall(self, path: Path) -> bool:
        with suppress(OSError, msgspec.DecodeError):
            outline = msgspec.msgpack.decode(path.read_bytes(), type=tuple[int, list[Unit]])
            self.docstring_end = outline[0]
            self.units = {
                u.key: replace(u, text=u.text or self._text(u.first, u.last, u.indent))
                for u in outline[1]
            }
            return True
        return False

    def _read(self, tree: ast.Module) -> None:
        self._collect(tree.body, ())
        self.docstring_end = (tree.body[0].end_lineno or 0) if ast.get_docstring(tree) else 0

    def _collect(self, body: list[ast.stmt], owner: tuple[str, ...]) -> None:
        def decorators(node: ast.stmt) -> list[ast.expr]:
            return getattr(node, "decorator_list", [])

        statements = [
            item
            for item in _statements(body)
            if not any(
                getattr(d, "id", getattr(d, "attr", "")).lstrip("_") == "overload"
                for d in decorators(item[0])
            )
        ]
        repeats = Counter(node.name for node, _, _ in statements if isinstance(node, Function))
        for node, anchor, guarded in statements:
            first = min([node.lineno, *(item.lineno for item in decorators(node))])
            last = node.end_lineno or first
            indent = node.col_offset
            text = self._text(first, last, indent)
            for name, alone in _bound(node):
                key = ".".join((*owner, name))
                kind: Kind = "statement" if name.startswith("<") else "value"
                if isinstance(node, Function):
                    kind = "function"
                    if name == "_" or (repeats[name] > 1 and key in self.units):
                        key += " " + " ".join(map(ast.unparse, decorators(node)))
                elif alone or isinstance(node, ast.ClassDef):
                    kind = "import" if alone else "class"
                source = ast.unparse(alone) if alone else text
                unit = Unit(key, kind, owner, first, last, indent, anchor, source, guarded)
                self.units.setdefault(key, unit)
            if isinstance(node, ast.ClassDef):
                self._collect(node.body, (*owner, node.name))

    @cached_property
    def _functions(self) -> dict[int, Unit]:
        functions = (unit for unit in self.units.values() if unit.kind == "function")
        return {line: unit for unit in functions for line in range(unit.first, unit.last + 1)}

    def function_at(self, line: int) -> Unit | None:
        return self._functions.get(line)

    def inherits(self, member: str) -> bool:
        """Whether the class of that qualified name gets it from a base in this file."""
        owner, _, name = member.rpartition(".")
        classes = [owner]
        for each in classes:  # it grows meanwhile
            unit = self.units.get(each)
            head = re.search(r"(?m)^class \w+\(([^)]*)", unit.text) if unit else None
            classes += {*re.findall(r"[\w.]+", head[1] if head else "")} - {*classes}
        return any(f"{base}.{name}" in self.units for base in classes[1:])

    @property
    def postpones_annotations(self) -> bool:
        return "annotations" in self.units and "__future__" in self.units["annotations"].text


class Tree:
    """The folder that holds torch/. Files are read as they are asked for."""

    def __init__(self, root: Path, outlines: Path | None = None) -> None:
        self.root = root
        self._outlines = outlines
        self._modules: dict[str, Module] = {}

    def has(self, file: str) -> bool:
        return (self.root / file).is_file()

    def read(self, file: str) -> str:
        return (self.root / file).read_text("utf-8", "replace") if self.has(file) else ""

    def module(self, file: str) -> Module:
        if file not in self._modules:
            self._modules[file] = Module(self.read(file), self._outlines)
        return self._modules[file]

    def unit(self, place: Place) -> Unit | None:
        return self.module(place.file).units.get(place.key)

    def file_of(self, dotted: str) -> str | None:
        stem = dotted.replace(".", "/")
        files = (f"{stem}.py", f"{stem}/__init__.py") if dotted.split(".")[0] == "torch" else ()
        return next(filter(self.has, files), None)


class Edited(Tree):
    """A tree in which some statements have other text."""

    def __init__(self, tree: Tree, texts: Mapping[Place, str]) -> None:
        super().__init__(tree.root, tree._outlines)
        self._modules = tree._modules
        self._texts = texts

    def unit(self, place: Place) -> Unit | None:
        unit = super().unit(place)
        return replace(unit, text=self._texts[place]) if unit and place in self._texts else unit


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
