"""Inductor traces its patterns in the first compile of each process. A parent can do it once."""

from __future__ import annotations

import importlib
import inspect
import sys
from typing import Any, Callable

misfit: list[Callable[[], None]] = []  # called if a trial would have set them up in another way


def _set_up(module: Any, *given: object) -> None:
    module.lazy_init(*given)

    def lazy_init(*args: object, **kwargs: object) -> None:
        # Without a device torch takes the CPU, since the trial sees no other.
        if kwargs or args not in (given, (None,) * len(given)):
            misfit[0]()

    module.lazy_init = lazy_init


def set_up() -> None:
    """As a compile for the CPU would, with torch's settings as they are at import."""
    for name in ("pre_grad", "joint_graph", "post_grad"):
        module = importlib.import_module(f"torch._inductor.fx_passes.{name}")
        by_device = name == "joint_graph" and inspect.signature(module.lazy_init).parameters
        _set_up(module, *[sys.modules["torch"].device("cpu")] if by_device else [])
