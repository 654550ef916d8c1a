"""Torch probes every vector ISA that the processor has, then takes the first. Probe only that."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any, Callable, Iterator

from ..hooking import AbsentHookError


class _ValidIsas:
    """Torch's list, worked out in full only when more than its head is read."""

    def __init__(self, head: Callable[[], list[Any]], whole: Callable[[], list[Any]]) -> None:
        self._head = head
        self._whole = whole

    def __bool__(self) -> bool:
        return bool(self._head())

    def __getitem__(self, index: Any) -> Any:
        return (self._head() if index == 0 else self._whole())[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._whole())

    def __len__(self) -> int:
        return len(self._whole())


def probe_lazily(module: Any, name: str) -> None:
    """`module` is torch._inductor.cpu_vec_isa. Its own code still does the probing and picking."""
    whole: Any = getattr(module, name)
    code = getattr(getattr(whole, "__wrapped__", None), "__code__", None)
    if code is None or code.co_argcount or "supported_vec_isa_list" not in code.co_names:
        raise AbsentHookError

    @functools.lru_cache(None)
    def head() -> list[Any]:
        for isa in module.supported_vec_isa_list:
            with_only_this = types.FunctionType(
                code, dict(vars(module), supported_vec_isa_list=[isa])
            )
            if valid := with_only_this():
                return list(valid)
        return []

    @functools.wraps(whole)
    def valid_vec_isa_list(*args: Any, **kwargs: Any) -> Any:
        picking = sys._getframe(1).f_code.co_name == "pick_vec_isa" and not (args or kwargs)
        return _ValidIsas(head, whole) if picking else whole(*args, **kwargs)

    def cache_clear() -> None:
        head.cache_clear()
        whole.cache_clear()

    vars(valid_vec_isa_list)["cache_clear"] = cache_clear
    setattr(module, name, valid_vec_isa_list)
