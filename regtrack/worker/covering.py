"""Note which lines of some of torch's functions run."""

from __future__ import annotations

import os
import sys
from typing import Any

from .hooks import when_imported


def follow(torch: Any, spans: dict[str, list[list[int]]]) -> dict[str, set[int]]:
    """`spans` are first and last lines, by file. The answer fills as they run."""
    root = os.path.dirname(os.path.dirname(torch.__file__))
    ran: dict[str, set[int]] = {file: set() for file in spans}
    by_path = {f"{root}/{file}": lines for file, lines in ran.items()}
    wanted = {
        f"{root}/{file}": {line for first, last in some for line in range(first, last + 1)}
        for file, some in spans.items()
    }

    def on_line(frame: Any, event: str, argument: object) -> Any:
        by_path[frame.f_code.co_filename].add(frame.f_lineno or 0)
        return on_line

    def on_call(frame: Any, event: str, argument: object) -> Any:
        code = frame.f_code
        return on_line if code.co_firstlineno in wanted.get(code.co_filename, ()) else None

    def hide(dynamo: Any) -> None:
        for tracer in (on_line, on_call):
            dynamo.skip_code(tracer.__code__)

    when_imported("torch._dynamo.eval_frame", hide)
    sys.settrace(on_call)
    return ran
