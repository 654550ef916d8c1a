"""Note which lines of some of torch's functions run."""

from __future__ import annotations

import os
from typing import Any

from ..hooking import unseen
from . import tracing


def follow(torch: Any, spans: dict[str, list[list[int]]]) -> dict[str, set[int]]:
    """`spans` are first and last lines, by file. The answer fills as they run."""
    root = os.path.dirname(os.path.dirname(torch.__file__))
    ran: dict[str, set[int]] = {file: set() for file in spans}
    by_path = {f"{root}/{file}": lines for file, lines in ran.items()}
    wanted = {
        f"{root}/{file}": {line for first, last in some for line in range(first, last + 1)}
        for file, some in spans.items()
    }

    @unseen
    def on_line(frame: Any, event: str, argument: object) -> Any:
        by_path[frame.f_code.co_filename].add(frame.f_lineno or 0)
        return on_line

    def on_call(frame: Any, event: str, argument: object) -> Any:
        code = frame.f_code
        return on_line if code.co_firstlineno in wanted.get(code.co_filename, ()) else None

    tracing.add(on_call)
    return ran
