"""What a fix is made of. A fix is a module whose `plan()` returns patches and changes nothing."""

from __future__ import annotations

import importlib
import inspect
from types import CodeType
from typing import Any, Callable, Iterable, NamedTuple

ABSENT = object()  # as a value, deletes the attribute


class NotNeeded(Exception):
    """This torch does not have the flaw, or does not have the code at all."""


class Incompatible(Exception):
    """The flaw may be there, but the code is not in a form that the fix knows."""


class Patch(NamedTuple):
    """Set one attribute of a module, class or object."""

    owner: Any
    name: str
    value: Any


def install(patches: Iterable[Patch]) -> Callable[[], None]:
    """Set all of them or none. Returns the function that puts everything back."""
    originals: list[Patch] = []

    def restore() -> None:
        while originals:
            owner, name, value = originals.pop()
            if value is ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, value)

    try:
        for owner, name, value in patches:
            # A class's own dictionary keeps staticmethod and classmethod wrappers intact.
            was = (
                vars(owner).get(name, ABSENT)
                if isinstance(owner, type)
                else getattr(owner, name, ABSENT)
            )
            delattr(owner, name) if value is ABSENT else setattr(owner, name, value)
            originals.append(Patch(owner, name, was))
    except BaseException:
        restore()
        raise
    return restore


def names_used(function: Any) -> set[str]:
    """The globals, attributes and imports that a function's code mentions. Needs no source."""
    names: set[str] = set()
    pending = [inspect.unwrap(getattr(function, "__func__", function)).__code__]
    while pending:
        code = pending.pop()
        names.update(code.co_names)
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return names


def target(module: str, *attributes: str) -> Any:
    """The code that a fix patches. Where that is absent, the fix is not needed."""
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not (error.name or "").startswith("torch."):
            raise
        raise NotNeeded(f"this torch has no {module}") from error
    for attribute in attributes:
        if not hasattr(found, attribute):
            raise NotNeeded(f"this torch has no {'.'.join((module, *attributes))}")
        found = getattr(found, attribute)
    return found


def helper(module: str, name: str) -> Any:
    """Something that a fix calls. Where that is absent, the fix is incompatible."""
    try:
        return target(module, name)
    except NotNeeded as error:
        raise Incompatible(str(error)) from error
