"""An exception and its causes, as plain data."""

from __future__ import annotations

import linecache
import re
import traceback
from typing import Any

_MAX_LINKS, _FULL_LINKS, _MAX_FRAMES = 2000, 12, 60
_MAX_MESSAGE, _ALL_MESSAGES, _WINDOW = 2**20, 4 * 2**20, 4000
_MACHINERY = ("_regtrack_worker", "<frozen importlib", "<frozen runpy")
needles: list[str] = []  # plain text from the signature; what surrounds it is never cut


def _message(error: BaseException, room: int) -> str:
    try:
        text = str(error)
    except Exception:
        text = "<unprintable>"
    if len(text) <= room:
        return text
    places = [text.find(needle) for needle in needles] + [text.rfind(n) for n in needles]
    places += [found.start() for found, _ in zip(re.finditer("Error: ", text), range(20))]
    parts = (text[max(at - _WINDOW, 0) : at + _WINDOW] for at in sorted({0, *places}) if at >= 0)
    return "\n...\n".join([*parts, text[-_WINDOW:]])


def describe(error: BaseException) -> list[dict[str, Any]]:
    """Outermost first. Torch hides causes with `from None`, so suppressed context counts too."""
    links: list[dict[str, Any]] = []
    pending: list[object] = [error]
    seen, room = set(), _ALL_MESSAGES
    while pending and len(links) < _MAX_LINKS:
        current = pending.pop(0)
        if not isinstance(current, BaseException) or id(current) in seen:
            continue
        seen.add(id(current))
        frames = [
            (frame.f_code.co_filename, line or 0, frame.f_code.co_name)
            for frame, line in traceback.walk_tb(current.__traceback__)
            if not any(part in frame.f_code.co_filename for part in _MACHINERY)
        ]
        message = _message(current, max(min(room, _MAX_MESSAGE), _WINDOW * 4))
        room -= len(message)
        links.append(
            {
                "type": type(current).__name__,
                "bases": [base.__name__ for base in type(current).__mro__[1:-1]],
                "message": message,
                "frames": frames[-_MAX_FRAMES if len(links) < _FULL_LINKS else -1 :],
                "line": linecache.getline(*frames[-1][:2]).strip()[:300] if frames else "",
            }
        )
        members = getattr(current, "exceptions", ())
        inner = vars(current).get("inner_exception")
        grouped = members if isinstance(members, tuple) else ()
        pending[:0] = [inner, current.__cause__, *grouped, current.__context__]
    return links


def passes_through(error: BaseException, pattern: str) -> bool:
    """Whether a file of its traceback matches."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(re.search(pattern, frame.f_code.co_filename) for frame, _ in frames)
