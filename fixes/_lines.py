"""The body of an exported file whose fixes only change lines. The export fills in FIXES."""

from __future__ import annotations

import gc
import hashlib
import importlib
import inspect
import os
import sys
import types
from typing import Any, Iterator, NamedTuple

# By fix: a module, a function, a hash of its text, and each piece of it with what replaces that.
FIXES: dict[str, Any] = {}


class Result(NamedTuple):
    """What became of one fix: applied, not needed or incompatible, and why."""

    name: str
    status: str
    reason: str


def text_hash(text: str) -> str:
    return hashlib.sha256("".join(text.split()).encode()).hexdigest()[:16]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _new_code(module: str, name: str, was: str, changes: Any) -> dict[Any, Any]:
    """By the code of the function and of those in it, the changed code. Raises LookupError."""
    path = str(importlib.import_module(module).__file__)
    lines = inspect.getsourcelines(sys.modules[module])[0]
    for old in _codes(compile("".join(lines), path, "exec", dont_inherit=True)):
        if old.co_name == name and text_hash(inspect.getsource(old)) == was:
            head, rest = "".join(lines[: old.co_firstlineno]), "".join(lines[old.co_firstlineno :])
            for before, after in changes:
                rest = rest.replace(before, after, 1)
            codes = _codes(compile(head + rest, path, "exec", dont_inherit=True))
            new = next(
                c for c in codes if (c.co_name, c.co_firstlineno) == (name, old.co_firstlineno)
            )
            inner = {code.co_name: code for code in _codes(new)}
            return {code: inner[code.co_name] for code in _codes(old) if code.co_name[0] != "<"}
    if all(after in "".join(lines) for _, after in changes):
        raise LookupError("not needed", f"{name} has the change already")
    raise LookupError("incompatible", f"{name} is not the code that this fix was made for")


def _apply(name: str) -> Result:
    try:
        new = {old: new for each in FIXES[name] for old, new in _new_code(*each).items()}
    except LookupError as error:
        return Result(name, *error.args)
    except ImportError as error:
        return Result(name, "incompatible", str(error))
    for function in gc.get_objects():
        if type(function) is types.FunctionType and function.__code__ in new:
            function.__code__ = new[function.__code__]
    if os.path.isdir(os.path.join(sys.modules["torch"].__path__[0], "_inductor", "fx_passes")):
        # Code that was compiled without the fix must not come back from torch's caches.
        details = importlib.import_module("torch._inductor.codecache").FxGraphHashDetails
        describe = details.__init__

        def describe_with_fix(self: Any, *args: Any, **kwargs: Any) -> None:
            describe(self, *args, **kwargs)
            setattr(self, f"fix_{name}", repr(FIXES[name]))

        details.__init__ = describe_with_fix
    return Result(name, "applied", "patched " + ", ".join(each[1] for each in FIXES[name]))


def apply(*names: str) -> list[Result]:
    return [_apply(name) for name in names or FIXES]
