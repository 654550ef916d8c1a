"""An exception and its causes, as plain data."""

from __future__ import annotations

import traceback
from typing import Any

_MAX_LINKS, _MAX_MESSAGE, _MAX_FRAMES = 12, 16000, 60
_MACHINERY = ("_regtrack_worker", "<frozen ")


def _message(error: BaseException) -> str:
    try:
        text = str(error)
    except Exception:
        text = "<unprintable>"
    if len(text) > _MAX_MESSAGE:
        text = text[: _MAX_MESSAGE // 2] + "\n...\n" + text[-_MAX_MESSAGE // 2 :]
    return text.encode("utf-8", "replace").decode()


def describe(error: BaseException) -> list[dict[str, Any]]:
    """Outermost first. Torch hides causes with `from None`, so suppressed context counts too."""
    links: list[dict[str, Any]] = []
    pending: list[object] = [error]
    seen = set()
    while pending and len(links) < _MAX_LINKS:
        current = pending.pop(0)
        if not isinstance(current, BaseException) or id(current) in seen:
            continue
        seen.add(id(current))
        frames = [
            (
                frame.f_code.co_filename.encode("utf-8", "replace").decode(),
                line or 0,
                frame.f_code.co_name,
            )
            for frame, line in traceback.walk_tb(current.__traceback__)
            if not any(part in frame.f_code.co_filename for part in _MACHINERY)
        ]
        links.append(
            {
                "type": type(current).__name__,
                "bases": [base.__name__ for base in type(current).__mro__[1:-1]],
                "message": _message(current),
                "frames": frames[-_MAX_FRAMES:],
            }
        )
        members = getattr(current, "exceptions", ())
        inner = vars(current).get("inner_exception")
        grouped = members if isinstance(members, tuple) else ()
        pending[:0] = [inner, current.__cause__, *grouped, current.__context__]
    return links
