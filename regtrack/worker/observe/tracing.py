"""Python's one trace function, shared among the instruments that follow code as it runs."""

from __future__ import annotations

import sys
import threading
from typing import Any, Callable

from ..hooking import unseen

Tracer = Callable[[Any, str, Any], Any]
_current: list[Tracer] = []


def add(on_call: Tracer) -> None:
    """`on_call` is told of each new frame, and returns what follows it, or None."""
    unseen(on_call)
    if _current:
        earlier = _current.pop()
        later = on_call

        @unseen
        def on_call(frame: Any, event: str, argument: Any) -> Any:
            return earlier(frame, event, argument) or later(frame, event, argument)

    _current.append(on_call)
    sys.settrace(on_call)
    threading.settrace(on_call)
