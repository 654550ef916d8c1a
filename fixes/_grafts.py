"""Other statements for modules that are loaded already, as patches."""

from __future__ import annotations
import __future__

import ast
import contextlib
import gc
import importlib
import sys
import types
from typing import Any, Iterator

from ._patch import ABSENT, Patch, install

Graft = Any  # a dictionary: see Transplant.grafts in regtrack/transplant/transplant.py


def _module(graft: Graft) -> Any:
    name = graft["module"]
    if graft["new_file"] and name not in sys.modules:
        package, _, last = name.rpartition(".")
        module = sys.modules[name] = types.ModuleType(name)
        module.__file__ = graft["path"]
        module.__package__ = package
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


def _defined(tree: ast.Module, module: Any, owner: Any) -> dict[str, Any]:
    """What it would define in the module or class."""
    defined: dict[str, Any] = {}

    def into(name: str, bases: object, namespace: dict[str, Any]) -> Any:
        if "__classcell__" in namespace:
            namespace.pop("__classcell__").cell_contents = owner
        implicit = (
            "__module__",
            "__qualname__",
            "__annotations__",
            "__firstlineno__",
            "__static_attributes__",
        )
        defined.update((key, value) for key, value in namespace.items() if key not in implicit)
        return owner

    exec(
        _compile(tree, module),
        vars(module),
        defined if owner is module else {"_regtrack_into": into},
    )
    return defined


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


def _swaps(graft: Graft, module: Any, owner: Any, live: list[Any]) -> list[Patch]:
    """New code for the existing function objects, wherever they are registered."""
    tree, statement = _parse(graft, graft["text"])
    statement.decorator_list = []
    new = next(
        v for v in _defined(tree, module, owner).values() if isinstance(v, types.FunctionType)
    )
    own: list[Patch] = []
    closures: list[Patch] = []  # that the old function made while torch was imported
    for function in live:
        code = function.__code__
        if code.co_firstlineno == graft["lines"][0] and code.co_name == new.__name__:
            if code.co_freevars != new.__code__.co_freevars:
                return []
            own += [
                Patch(function, key, getattr(new, key))
                for key in ("__code__", "__defaults__", "__kwdefaults__")
            ]
        else:
            same = [inner for inner in _nested(new.__code__) if inner.co_name == code.co_name]
            if len(same) == 1 and same[0].co_freevars == code.co_freevars:
                closures.append(Patch(function, "__code__", same[0]))
    return own and own + closures


def _patches(graft: Graft, module: Any, live: list[Any]) -> list[Patch]:
    owner = module
    for name in graft["owner"]:
        owner = getattr(owner, name)
    if not graft["text"]:
        return [Patch(owner, graft["name"], ABSENT)]
    if graft["swap"] and (swaps := _swaps(graft, module, owner, live)):
        return swaps
    defined = _defined(_parse(graft, graft["text"])[0], module, owner)
    if type(module) is not types.ModuleType:
        # A config module, and each class in it, refuses a setting that it lacked at import.
        for key in [key for key in defined if not hasattr(owner, key)]:
            value = defined.pop(key)
            vars(owner)[key] = getattr(value, "default", value)
    return [Patch(owner, key, value) for key, value in defined.items()]


def functions_by_file() -> dict[str, list[Any]]:
    """Those that exist, and that the garbage collector has not frozen."""
    found: dict[str, list[Any]] = {}
    for each in gc.get_objects():
        if type(each) is types.FunctionType:
            found.setdefault(each.__code__.co_filename, []).append(each)
    return found


def graft_patches(
    grafts: list[Graft], frozen: dict[str, list[Any]] | None = None, lenient: bool = False
) -> list[Patch]:
    """Each may need those before it, so they are put in for the while and then taken out.

    A fork gives its parent's functions as `frozen`, since to look for them would copy its heap.
    With `lenient`, a new name that cannot be imported is left out, and fails only what uses it.
    """
    modules = [_module(graft) for graft in grafts]
    thawed = not frozen and gc.get_freeze_count()
    if thawed:
        gc.unfreeze()
    live = functions_by_file()
    if thawed:
        gc.freeze()
    # Line numbers tell the old functions apart, so settle who is who before any changes.
    within = [
        [
            f
            for each in (frozen or {}, live)
            for f in each.get(module.__file__, ())
            if graft["lines"][0] <= f.__code__.co_firstlineno <= graft["lines"][1]
        ]
        for graft, module in zip(grafts, modules)
    ]
    patches: list[Patch] = []
    with contextlib.ExitStack() as stack:
        for graft, module, functions in zip(grafts, modules, within):
            is_optional = lenient and not graft["lines"][0]
            try:
                some = _patches(graft, module, functions)
                patches += some
                stack.callback(install(some))
            except ImportError:
                if not is_optional:
                    raise
    return patches
