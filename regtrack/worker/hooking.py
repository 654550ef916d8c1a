"""Installing the rows of `torch_hooks`, so that a fault in one is never taken for torch's own.

Each hook that a trial uses ends up `installed`, `absent` or `failed`. What goes wrong inside a hook
is recorded and does not reach the script: torch's own function runs instead.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import sys
from typing import Any, Callable, TypeVar, cast

from .importing import when_imported
from .torch_hooks import EVAL_FRAME, SKIP_CODE, TABLE, Hook

F = TypeVar("F", bound=Callable[..., Any])
INSTALLED = "installed"
ABSENT = "absent"
FAILED = "failed"

_states: dict[str, str | None] = {}  # None until the hook's module is imported
faults: dict[str, str] = {}
fault_listeners: list[Callable[[], None]] = []
_switch_dynamo: list[Callable[[Any], Any]] = []


class AbsentHookError(LookupError):
    """This build lacks a name that the worker asked for."""


def fault(hook: Hook, error: BaseException | str) -> None:
    """Record that a hook did not work."""
    _states[hook.name] = FAILED
    reason = error if isinstance(error, str) else f"{type(error).__name__}: {error}"
    faults.setdefault(hook.name, reason[:300])
    for listener in fault_listeners:
        listener()


def _mentioned(hook: Hook, module: Any) -> bool:
    with contextlib.suppress(OSError, TypeError), open(module.__file__, "rb") as file:
        source = file.read()
        return all(text.encode() in source for text in hook.mentions.split())
    return False


def _place(hook: Hook, module: Any) -> tuple[Any, str] | None:
    """The object that holds the hooked name, and that name."""
    if hook.mentions and not _mentioned(hook, module):
        return None
    for path in hook.attribute.split() or ["__name__"]:
        *outer, name = path.split(".")
        with contextlib.suppress(AttributeError):
            owner = functools.reduce(getattr, outer, module)
            getattr(owner, name)
            return owner, name
    return None


def _check_parameters(hook: Hook, function: Any) -> None:
    if hook.parameters:
        wanted = hook.parameters.split()
        found = list(inspect.signature(function).parameters)
        if found[: len(wanted)] != wanted:
            raise TypeError(f"it takes ({', '.join(found)})")


def attach(hook: Hook, install: Callable[[Any, str], object]) -> None:
    """Call `install` with the owner of the hooked name and the name, once its module is there."""

    def on_module(module: Any) -> None:
        try:
            place = _place(hook, module)
            if place:
                _check_parameters(hook, getattr(*place))
                install(*place)
        except AbsentHookError:  # another name that it relies on
            place = None
        except Exception as error:
            return fault(hook, error)
        if _states[hook.name] != FAILED:
            _states[hook.name] = INSTALLED if place else ABSENT

    _states.setdefault(hook.name, None)
    when_imported(hook.module, on_module)


def place_of(hook: Hook) -> tuple[Any, str]:
    """The owner and the name, importing the module if need be. Raises AbsentHookError."""
    place = None
    with contextlib.suppress(ModuleNotFoundError):
        place = _place(hook, importlib.import_module(hook.module))
    if _states.get(hook.name) != FAILED:
        _states[hook.name] = INSTALLED if place else ABSENT
    if place is None:
        raise AbsentHookError(f"this torch has no {hook.module}.{hook.attribute}")
    return place


def lookup(hook: Hook) -> Any:
    """The hooked object itself. Raises AbsentHookError."""
    return getattr(*place_of(hook))


def _has_file(module: str) -> bool:
    package = sys.modules.get(module.partition(".")[0])
    root = os.path.dirname(getattr(package, "__file__", None) or "")
    path = os.path.join(root, *module.split(".")[1:])
    return bool(root) and (os.path.isdir(path) or os.path.isfile(path + ".py"))


def is_present(hook: Hook) -> bool:
    """Whether it works, as far as can be told without importing anything."""
    if _states.get(hook.name) is None and hook.module in sys.modules:
        with contextlib.suppress(AbsentHookError):
            place_of(hook)
    state = _states.setdefault(hook.name, None)
    return state == INSTALLED if state else _has_file(hook.module)


def states() -> dict[str, str]:
    """Of each hook that this process has used. One whose module was never needed stands ready."""

    def stands_ready(module: str) -> bool:
        return _has_file(module) or (module.startswith("triton.") and "triton" not in sys.modules)

    return {
        name: state or (INSTALLED if stands_ready(TABLE[name].module) else ABSENT)
        for name, state in _states.items()
    }


class Intercepted:
    """One call of a hooked function, which the hook may let proceed."""

    def __init__(self, stock: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.args = args
        self.kwargs = kwargs
        self.results: list[Any] = []
        self.raised = False
        self._stock = stock

    def proceed(self) -> Any:
        """Run torch's own function, with just the arguments that it was given."""
        self.raised = True
        self.results.append(self._stock(*self.args, **self.kwargs))
        self.raised = False
        return self.results[-1]


def wrap(hook: Hook, around: Callable[[Intercepted], Any]) -> None:
    """Have `around` stand in for a function, whatever parameters that takes."""

    def install(owner: Any, name: str) -> None:
        stock = getattr(owner, name)

        @functools.wraps(stock)
        @unseen
        def hooked(*args: Any, **kwargs: Any) -> Any:
            call = Intercepted(stock, args, kwargs)
            try:
                return around(call)
            except Exception as error:
                if call.raised:
                    raise
                fault(hook, error)
            return call.results[-1] if call.results else stock(*args, **kwargs)

        for method in ("cache_clear", "cache_info"):
            if hasattr(stock, method):
                setattr(hooked, method, getattr(stock, method))
        setattr(owner, name, hooked)

    unseen(around)
    attach(hook, install)


_hidden: set[Any] = set()


def unseen(function: F) -> F:
    """Keep Dynamo from compiling this function's own frame, when a compiled script calls it."""
    code = function.__code__
    if code not in _hidden:
        _hidden.add(code)
        attach(SKIP_CODE, lambda owner, name: getattr(owner, name)(code))
    return function


def untraced(function: F) -> F:
    """Keep Dynamo out of this function and of all that it calls."""

    @functools.wraps(function)
    @unseen
    def guarded(*args: Any, **kwargs: Any) -> Any:
        if not _switch_dynamo:
            return function(*args, **kwargs)
        prior = _switch_dynamo[0](None)
        try:
            return function(*args, **kwargs)
        finally:
            _switch_dynamo[0](prior)

    return cast(F, guarded)


def _find_switch(owner: Any, name: str) -> None:
    switch = getattr(owner, name)
    switch(switch(None))  # it must take and return one value
    _switch_dynamo.append(switch)


def start() -> None:
    """Prepare this process for hooks."""
    attach(EVAL_FRAME, _find_switch)
    unseen(Intercepted.__init__)
    unseen(Intercepted.proceed)


def survey() -> dict[str, str]:
    """The state that each row of the table would have in this build. It imports all of them."""
    for hook in TABLE.values():
        try:
            _check_parameters(hook, lookup(hook))
        except AbsentHookError:
            continue
        except Exception as error:
            fault(hook, error)
    return states()
