"""A program that compiles torch's bytecode while its wheel is still arriving. It runs none of it.

Arguments: the folders of packages. It follows the imports from torch's own, uses only time that
nothing else wants, and ends when its standard input is closed.
"""

from __future__ import annotations

import contextlib
import dis
import os
import select
import sys
import types
from importlib.machinery import SourceFileLoader
from importlib.util import resolve_name
from typing import Iterator

_ROOTS = ("torch", "sympy", "torch._dynamo", "torch._inductor.compile_fx")  # the surest first
_POLL_SECONDS = 0.2


def _file_of(module: str, folders: list[str]) -> str | None:
    """An empty one may not have been written yet."""
    stem = module.replace(".", "/")
    paths = (f"{folder}/{stem}{end}" for folder in folders for end in ("/__init__.py", ".py"))
    return next((path for path in paths if os.path.isfile(path) and os.path.getsize(path)), None)


def _imported(code: types.CodeType, package: str) -> Iterator[str]:
    """What a module imports outside its functions. Some of the names are of no module."""
    constants: list[object] = []
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
            constants.append(instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            level, names = constants[-2:]
            assert isinstance(level, int)
            parts = resolve_name("." * level + instruction.argval, package).split(".")
            yield from (".".join(parts[:size]) for size in range(1, len(parts) + 1))
            for name in names if isinstance(names, tuple) else ():
                yield ".".join([*parts, name])


def _compile(module: str, path: str) -> list[str]:
    """Returns the modules that it imports."""
    with contextlib.suppress(Exception):  # the real import will say what is wrong
        code = SourceFileLoader(module, path).get_code(module)
        package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
        return list(_imported(code, package)) if code else []
    return []


def _is_over(seconds: float) -> bool:
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def main() -> None:
    os.nice(19)
    waiting = list(_ROOTS)
    seen = set(waiting)
    while not _is_over(_POLL_SECONDS):
        pending, waiting = waiting[::-1], []
        while pending and not _is_over(0):
            module = pending.pop()
            if path := _file_of(module, sys.argv[1:]):
                new = [name for name in dict.fromkeys(_compile(module, path)) if name not in seen]
                seen.update(new)
                pending += reversed(new)
            else:
                waiting.append(module)


if __name__ == "__main__":
    main()
