"""Inductor traces its patterns in the first compile of each process. A parent can do it once."""

from __future__ import annotations

import inspect
import sys
from typing import Any, Callable

from .. import torch_hooks
from ..hooking import place_of

misfit: list[Callable[[], None]] = []  # called if a trial would have set them up in another way


def _set_up(module: Any, name: str, *given: object) -> None:
    getattr(module, name)(*given)

    def lazy_init(*args: object, **kwargs: object) -> None:
        # Without a device torch takes the CPU, since the trial sees no other.
        if kwargs or args not in (given, (None,) * len(given)):
            misfit[0]()

    setattr(module, name, lazy_init)


def set_up() -> None:
    """As a compile for the CPU would, with torch's settings as they are at import."""
    for hook in torch_hooks.PATTERNS:
        module, name = place_of(hook)
        by_device = "joint" in hook.name and inspect.signature(getattr(module, name)).parameters
        if by_device:
            _set_up(module, name, sys.modules["torch"].device("cpu"))
        else:
            _set_up(module, name)
