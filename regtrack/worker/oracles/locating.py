"""The submodule in which a wrong value first shows, when each is compiled alone."""

from __future__ import annotations

import copy
import time
from typing import Any

from ..observe.calls import being
from .runs import Subject

_SECONDS = 20


def _calls(subject: Subject) -> list[tuple[str, Any, Any, Any]]:
    """Each submodule with the inputs of its first call in eager, in the order that they end."""
    torch = subject.torch
    call = subject.call
    root = getattr(call.original, "__self__", call.original)
    begun: dict[str, tuple[str, Any, Any, Any]] = {}
    ended: dict[str, None] = {}

    def detached(value: Any) -> Any:
        return value.detach().clone() if isinstance(value, torch.Tensor) else value

    handles = []
    modules = list(root.named_modules())[1:] if isinstance(root, torch.nn.Module) else []
    for name, module in modules:

        def before(module: Any, args: Any, kwargs: Any, name: str = name) -> None:
            options = {key: detached(value) for key, value in kwargs.items()}
            begun.setdefault(name, (name, module, tuple(map(detached, args)), options))

        handles.append(module.register_forward_pre_hook(before, with_kwargs=True))
        handles.append(module.register_forward_hook(lambda *_, name=name: ended.setdefault(name)))
    if handles:
        with being("in_eager"):
            call.original(*call.args, **call.kwargs)
    for handle in handles:
        handle.remove()
    return [begun[name] for name in ended]


def _calling(module: Any) -> Any:
    return lambda *args, **kwargs: module(*args, **kwargs)


def first_wrong_module(subject: Subject) -> str:
    """Its name, or an empty string. It runs in a fork, and gives up after some seconds."""
    torch = subject.torch
    deadline = time.monotonic() + _SECONDS
    compile_alike = subject.call.compile_alike
    if compile_alike is None:
        return ""
    for name, module, args, kwargs in _calls(subject):
        if time.monotonic() > deadline:
            break
        state = torch.get_rng_state()
        results = []
        # Dynamo skips the frames of torch's own layers, so each is called from a function.
        for function in (module, compile_alike(_calling(module))):
            torch.compiler.reset()
            given, options = copy.deepcopy((args, kwargs))
            with being("inside"):
                results.append(function(*given, **options))
            if not torch.equal(state, torch.get_rng_state()):
                break  # it draws, so the two cannot be compared
        else:
            try:
                torch.testing.assert_close(*results, rtol=1e-3, atol=1e-4, equal_nan=True)
            except AssertionError:
                return f"{name} ({type(module).__name__})"
    return ""
