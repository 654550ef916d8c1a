"""One script from a project: the user's own modules, put before the code that imports them."""

import ast
import importlib.util
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from regtrack.support.syntax import parse_module
from regtrack.tools.scripts.syntax import (
    Changes,
    Definition,
    Function,
    bound,
    fresh,
    is_main_guard,
    own_nodes,
    rewritten,
)

_MAIN = "__main__"


class Source(NamedTuple):
    """One of the user's modules."""

    path: str  # as seen from the script's folder
    text: str


class _Target(NamedTuple):
    """What an import binds: a name in one of the user's modules, or without one that module."""

    module: str
    name: str = ""


@dataclass
class _Module:
    """A module on its way into the script."""

    name: str
    path: str
    tree: ast.Module
    imported: dict[str, _Target] = field(default_factory=dict)  # by the name that it uses
    # The same for each function that imports something for itself.
    local: dict[ast.AST, dict[str, _Target]] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)  # modules of which it takes every name
    renamed: dict[str, str] = field(default_factory=dict)  # its own globals, as the script has them
    changes: Changes = field(default_factory=dict)

    @property
    def package(self) -> str:
        return self.name if self.path.endswith("__init__.py") else self.name.rpartition(".")[0]


def _global_uses(node: ast.AST, hidden: frozenset[str]) -> Iterator[ast.Name]:
    """The names within a node that mean globals. `hidden` are those of the scopes around it."""
    if isinstance(node, ast.Name) and node.id not in hidden:
        yield node
    inner = hidden | bound(node) if isinstance(node, Function | ast.Lambda) else hidden
    for child in ast.iter_child_nodes(node):
        is_member = isinstance(node, ast.ClassDef) and child in node.body
        if is_member and not isinstance(child, Function):
            # An attribute of the class is no global, though its value may read one of that name.
            yield from (n for n in _global_uses(child, inner) if isinstance(n.ctx, ast.Load))
        else:
            yield from _global_uses(child, inner)


def _imports_in(
    node: ast.AST, function: ast.AST | None
) -> Iterator[tuple[ast.Import | ast.ImportFrom, ast.AST | None]]:
    """Each with the function that it is in, if any."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node, function
    for child in ast.iter_child_nodes(node):
        yield from _imports_in(child, node if isinstance(node, Function) else function)


class _Flattener:
    """Loads modules in the order in which Python would, and then joins them."""

    def __init__(self, sources: Mapping[str, Source]) -> None:
        self._sources = sources
        self._modules: dict[str, _Module] = {}
        self._before: dict[ast.stmt, list[_Module]] = {}  # those that each statement first imports

    def _is_own(self, name: str) -> bool:
        """A folder without __init__.py is a package too."""
        return any(each == name or each.startswith(f"{name}.") for each in self._sources)

    def load(self, name: str, source: Source) -> _Module:
        module = _Module(name, source.path, parse_module(source.text))
        self._modules[name] = module
        for statement in module.tree.body:
            if name != _MAIN and is_main_guard(statement):
                module.changes[statement] = None
                continue
            for node, function in _imports_in(statement, None):
                names = module.local.setdefault(function, {}) if function else module.imported
                for wanted in list(self._take_import(module, node, names)):
                    self._require(wanted, statement)
        return module

    def _require(self, name: str, statement: ast.stmt) -> None:
        parts = name.split(".")
        for each in (".".join(parts[:count]) for count in range(1, len(parts) + 1)):
            if each in self._sources and each not in self._modules:
                loaded = self.load(each, self._sources[each])
                self._before.setdefault(statement, []).append(loaded)

    def _take_import(
        self, module: _Module, node: ast.Import | ast.ImportFrom, names: dict[str, _Target]
    ) -> Iterator[str]:
        """Drop it, and note in `names` what it binds. Yields the modules that it loads."""
        if isinstance(node, ast.Import):
            own = [alias for alias in node.names if self._is_own(alias.name)]
            for alias in own:
                target = alias.name if alias.asname else alias.name.partition(".")[0]
                names[alias.asname or target] = _Target(target)
                yield alias.name
            module.changes |= dict.fromkeys([node] if own == node.names else own)
            return
        origin = importlib.util.resolve_name("." * node.level + (node.module or ""), module.package)
        if not self._is_own(origin):
            return
        module.changes[node] = None
        yield origin
        for alias in node.names:
            if alias.name == "*":
                module.stars.append(origin)
            else:
                names[alias.asname or alias.name] = _Target(origin, alias.name)
                yield f"{origin}.{alias.name}"

    def _choose_names(self) -> None:
        """The script keeps its names. Another module's get its own before them if they clash."""
        meanings: dict[str, str] = {}  # an import's text, since the same one can be shared
        every = {name for each in self._modules.values() for name in _all_names(each.tree)}
        for module in self._modules.values():
            imports = _foreign_imports(module)
            for name in sorted(bound(module.tree) - module.imported.keys() - {"*"}):
                meaning = imports.get(name, f"defined in {module.name}")
                new = name
                if meanings.setdefault(name, meaning) != meaning:
                    new = fresh(f"{module.name.rpartition('.')[2]}_{name}", every)
                    every.add(new)
                module.renamed[name] = new

    def _resolve(self, target: _Target, depth: int = 0) -> str | _Target:
        """The script's name for it. A target comes back if it is a module, or is not known."""
        module = self._modules.get(target.module)
        if not target.name or depth > len(self._modules):
            return target
        if module and target.name in module.renamed:
            return module.renamed[target.name]
        if module and module.imported.get(target.name, target) != target:
            return self._resolve(module.imported[target.name], depth + 1)
        if self._is_own(f"{target.module}.{target.name}"):
            return _Target(f"{target.module}.{target.name}")
        stars = module.stars if module else []
        found = (self._resolve(_Target(star, target.name), depth + 1) for star in stars)
        return next((each for each in found if isinstance(each, str)), target)

    def _rewrite(self, module: _Module) -> None:
        """Give every use of a global the name that it has in the script."""
        tree = module.tree
        parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        uses = {name: _Target(module.name, name.id) for name in _global_uses(tree, frozenset())}
        for function, names in module.local.items():  # what these import becomes a global too
            inside = (node for node in ast.walk(function) if isinstance(node, ast.Name))
            uses |= {name: names[name.id] for name in inside if name.id in names}
        for name, target in uses.items():
            node: ast.Name | ast.Attribute = name
            found = self._resolve(target)
            while isinstance(found, _Target) and not found.name:  # a module, so follow the dots
                parent = parents[node]
                if not isinstance(parent, ast.Attribute):
                    break
                node = parent
                found = self._resolve(_Target(found.module, parent.attr))
            if isinstance(found, str):
                module.changes[node] = ast.Name(found, node.ctx)
            elif name.id == "__file__" and module.name != _MAIN:
                module.changes[node] = ast.Constant(module.path)
        _rename_definitions(module)

    def _joined(self, module: _Module) -> Iterator[ast.stmt]:
        for statement in module.tree.body:
            for earlier in self._before.get(statement, ()):
                yield from self._joined(earlier)
            yield from rewritten(ast.Module([statement], []), module.changes).body

    def script(self, main: _Module) -> str:
        self._choose_names()
        for module in self._modules.values():
            self._rewrite(module)
        futures: dict[str, ast.stmt] = {}
        body = []
        imported = set()
        for statement in self._joined(main):
            text = ast.unparse(statement)
            if text.startswith("from __future__ "):
                futures[text] = statement
            elif text not in imported:
                body.append(statement)
            if isinstance(statement, ast.Import | ast.ImportFrom):
                imported.add(text)
        return ast.unparse(ast.Module([*futures.values(), *body], []))


def _all_names(tree: ast.Module) -> set[str]:
    return bound(tree) | {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _foreign_imports(module: _Module) -> dict[str, str]:
    """By each name that a top-level import binds, the dotted name that it stands for."""
    meanings = {}
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                first = alias.name.partition(".")[0]
                meanings[alias.asname or first] = alias.name if alias.asname else first
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                meanings[alias.asname or alias.name] = f"{node.module}.{alias.name}"
    return meanings


def _rename_definitions(module: _Module) -> None:
    """In place, since the tree is this file's own."""
    for node in own_nodes(module.tree):
        if isinstance(node, Definition):
            node.name = module.renamed.get(node.name, node.name)
        elif isinstance(node, ast.alias):
            name = node.asname or node.name
            if module.renamed.get(name, name) != name:
                node.asname = module.renamed[name]
    for node in ast.walk(module.tree):
        if isinstance(node, ast.Global):
            node.names = [module.renamed.get(name, name) for name in node.names]


def flattened(script: str, sources: Mapping[str, Source]) -> str:
    """`sources` are by dotted name. Raises SyntaxError or ImportError for a module that is odd."""
    flattener = _Flattener(sources)
    return flattener.script(flattener.load(_MAIN, Source("", script)))
