"""Put another build's statements into modules that are loaded already.

This is the quick way to try a transplant. A proof runs the real patch in a new process.
"""

from __future__ import annotations
import __future__

import ast
import builtins
import gc
import importlib
import sys
import types
from typing import Any, Iterator

Graft = Any  # a dictionary: see Transplant.grafts in regtrack/transplant/transplant.py


def _module(graft: Graft) -> Any:
    name = graft["module"]
    if graft["new_file"] and name not in sys.modules:
        package, _, last = name.rpartition(".")
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__, module.__package__ = graft["path"], package
        setattr(importlib.import_module(package), last, module)
    return importlib.import_module(name)


def _parse(graft: Graft, text: str) -> tuple[ast.Module, Any]:
    """The statement inside its class, so that `super()` and private names compile alike."""
    tree = ast.parse(text)
    statement: Any = tree.body[0]
    if graft["owner"]:
        holder: Any = ast.parse(f"class {graft['owner'][-1]}(metaclass=_regtrack_into): pass")
        holder.body[0].body = tree.body
        tree = holder
    return tree, statement


def _compile(tree: ast.Module, module: Any) -> types.CodeType:
    flags = __future__.annotations.compiler_flag
    code: types.CodeType = compile(tree, module.__file__, "exec", flags, dont_inherit=True)
    return code


def _execute(tree: ast.Module, module: Any, owner: Any, *, keep: bool) -> dict[str, Any]:
    """Run it in the module or class. Without `keep`, only return what it defines."""
    defined: dict[str, Any] = {}

    def into(name: str, bases: object, namespace: dict[str, Any]) -> Any:
        if "__classcell__" in namespace:
            namespace.pop("__classcell__").cell_contents = owner
        for key in namespace.keys() - {"__module__", "__qualname__", "__annotations__"}:
            defined[key] = namespace[key]
            if keep:
                setattr(owner, key, namespace[key])
        return owner

    if owner is module:
        exec(_compile(tree, module), vars(module), vars(module) if keep else defined)
    else:
        exec(_compile(tree, module), vars(module), {"_regtrack_into": into})
    return defined


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


def _swap(graft: Graft, module: Any, owner: Any, live: list[Any]) -> bool:
    """Change the code of the existing function objects, wherever they are registered."""
    tree, statement = _parse(graft, graft["text"])
    statement.decorator_list = []
    defined = _execute(tree, module, owner, keep=False).values()
    new = next(value for value in defined if isinstance(value, types.FunctionType))
    inner = [*_nested(new.__code__)]
    first, last = graft["lines"]
    swapped = False
    for function in live:
        code = function.__code__
        if code.co_filename != module.__file__ or not first <= code.co_firstlineno <= last:
            continue
        if code.co_firstlineno == first and code.co_name == new.__name__:
            if code.co_freevars != new.__code__.co_freevars:
                return False
            function.__code__, swapped = new.__code__, True
            function.__defaults__, function.__kwdefaults__ = new.__defaults__, new.__kwdefaults__
        else:  # a closure that the old function made while torch was imported
            same = [c for c in inner if c.co_name == code.co_name]
            if len(same) == 1 and same[0].co_freevars == code.co_freevars:
                function.__code__ = same[0]
    return swapped


def apply(grafts: list[Graft]) -> None:
    modules = [_module(graft) for graft in grafts]
    gc.unfreeze()
    live = [item for item in gc.get_objects() if type(item) is types.FunctionType]
    gc.freeze()
    # Line numbers tell the old functions apart, so settle who is who before any changes.
    places: dict[int, list[Any]] = {number: [] for number in range(len(grafts))}
    files = {module.__file__ for module in modules}
    for function in (f for f in live if f.__code__.co_filename in files):
        code = function.__code__
        for number, graft in enumerate(grafts):
            first, last = graft["lines"]
            if (
                code.co_filename == modules[number].__file__
                and first <= code.co_firstlineno <= last
            ):
                places[number].append(function)
    for number, (graft, module) in enumerate(zip(grafts, modules)):
        owner = module
        for name in graft["owner"]:
            owner = getattr(owner, name)
        if not graft["text"]:
            delattr(owner, graft["name"])
        elif not (graft["swap"] and _swap(graft, module, owner, places[number])):
            _execute(_parse(graft, graft["text"])[0], module, owner, keep=True)


def unresolved(names: list[tuple[str, str]]) -> list[str]:
    """Those of the dotted names that do not resolve in their module, or as absolute ones."""
    missing = []
    for module, dotted in names:
        first, *rest = dotted.split(".")
        try:
            scope = vars(importlib.import_module(module)) if module else {}
            value = (
                scope[first]
                if first in scope
                else getattr(builtins, first)
                if module
                else importlib.import_module(first)
            )
            for part in rest:
                # What an instance or a class will have by then cannot be told from here.
                if not isinstance(value, types.ModuleType):
                    break
                value = (
                    getattr(value, part)
                    if hasattr(value, part)
                    else importlib.import_module(f"{value.__name__}.{part}")
                )
        except (ImportError, AttributeError):
            missing.append(f"{dotted} in {module}" if module else dotted)
    return missing
