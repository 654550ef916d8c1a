"""Notice when a warm trial does what could end otherwise in a new process.

A fork has imported torch already. So a variable comes too late for it, and the collections of
garbage that importing the compiler would set off never happen.
"""

from __future__ import annotations

import gc
import re
import sys
from types import CodeType, FrameType, FunctionType
from typing import Any, Callable

from ..hooking import untraced

# What torch and its libraries may read as they load.
_READ_ON_IMPORT = re.compile(r"(PY)?TORCH|TRITON|INDUCTOR|AOT|ATEN|CU|OMP|MKL|(ONE)?DNN")
# Code with one of these can tell when an object is freed.
_SEES_FREEING = {"weakref", "_weakref", "weak", "gc", "__del__"}
_RELAYS = ("os", "_collections_abc", "collections.abc", "unittest.mock")


def _names_in(code: CodeType) -> set[str]:
    names = {part for name in code.co_names for part in name.split(".")}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _names_in(constant)
    return names


class Fidelity:
    """`run_cold` is given the reason, and does not return."""

    def __init__(self, is_users: Callable[[str], bool], run_cold: Callable[[str], None]) -> None:
        self._is_users = is_users
        self._run_cold = run_cold
        self._is_watching_garbage = False

    def on_variable(self, name: str, frame: FrameType | None) -> None:
        while frame and str(frame.f_globals.get("__name__")).startswith("_regtrack_worker"):
            frame = frame.f_back  # those that heard of it
        while frame and frame.f_globals.get("__name__") in _RELAYS:
            frame = frame.f_back
        if frame is None:
            return
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_librarys = package not in ("torch", "triton", "_regtrack_worker", "fixes")
        if self._is_users(frame.f_code.co_filename) or (
            is_librarys and _READ_ON_IMPORT.match(name)
        ):
            self._run_cold("it sets environment variables")

    def _is_users_object(self, thing: Any) -> bool:
        if type(thing) is FunctionType:
            return self._is_users(thing.__code__.co_filename)
        module = sys.modules.get(str(getattr(type(thing), "__module__", "")))
        is_tensor = type(thing).__name__ in ("Tensor", "Parameter")
        return is_tensor or self._is_users(getattr(module, "__file__", None) or "")

    def _after_collection(self, phase: str, about: dict[str, int]) -> None:
        if phase == "stop":
            if any(map(self._is_users_object, gc.garbage)):
                self._run_cold("it could tell when its garbage is collected")
            gc.garbage.clear()

    def on_code(self, code: CodeType) -> None:
        """Code of the user's is about to run. If it can see objects go, garbage is watched."""
        if _names_in(code) & _SEES_FREEING and not self._is_watching_garbage:
            self._is_watching_garbage = True
            gc.set_debug(gc.DEBUG_SAVEALL)
            gc.callbacks.append(untraced(self._after_collection))

    def finish(self) -> None:
        if self._is_watching_garbage:
            gc.collect()
