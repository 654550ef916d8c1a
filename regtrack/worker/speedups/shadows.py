"""Where a script would see other modules than a plain `python FILE` does."""

from __future__ import annotations

import ast
import contextlib
import os
import sys
from typing import Iterator

from ..hooking import is_present, lookup
from ..torch_hooks import LAZY_MODULES

# Modules of torch that the warm parent has beyond a bare import, and which import first gave each.
preloaded: dict[str, str] = {}
_AT_START = {"os", "abc", "codecs", "io", "site", "stat", "encodings", "genericpath", "posixpath"}


def shadowed(folder: str) -> set[str]:
    """Modules that are loaded already, and that a file beside the script would replace."""
    names = set()
    with contextlib.suppress(OSError):
        for entry in os.listdir(folder):
            name = entry[:-3] if entry.endswith(".py") else entry
            if name in sys.modules and (
                name != entry or os.path.exists(f"{folder}/{name}/__init__.py")
            ):
                names.add(name)
    return names - _AT_START - {"__main__", *sys.builtin_module_names}


def forget(names: set[str]) -> None:
    for loaded in [module for module in sys.modules if module.partition(".")[0] in names]:
        del sys.modules[loaded]


def _prefixes(dotted: str) -> Iterator[str]:
    parts = dotted.split(".")
    return (".".join(parts[:size]) for size in range(2, len(parts) + 1))


def used_without_import(tree: ast.AST) -> str:
    """A preloaded module that the script reaches by attribute alone, or an empty string."""
    aliases = {"torch": "torch"}
    imported: set[str] = set()
    for node in ast.walk(tree):
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            continue
        for alias in node.names:
            origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            imported.update(_prefixes(origin + alias.name))
            if alias.asname or origin:
                aliases[alias.asname or alias.name] = origin + alias.name
    lazy = {f"torch.{name}" for name in lookup(LAZY_MODULES)} if is_present(LAZY_MODULES) else set()
    for node in ast.walk(tree):
        parts = []
        while isinstance(node, ast.Attribute):
            parts.append(node.attr)
            node = node.value
        if parts and isinstance(node, ast.Name) and node.id in aliases:
            path = [*_prefixes(".".join([aliases[node.id], *parts[::-1]]))]
            for module in path:
                through = preloaded.get(module)
                comes_along = path[0] in lazy and through in (path[0], "torch._inductor")
                if through and module not in imported and module not in lazy and not comes_along:
                    return module
    return ""
