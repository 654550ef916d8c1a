"""An exception and its causes, as plain data."""

from __future__ import annotations

import dis
import linecache
import re
import sys
import traceback
import types
from typing import Any

from . import symbols

_MAX_LINKS = 2000
_FULL_LINKS = 12
_MAX_FRAMES = 60
_MAX_MESSAGE = 2**20
_ALL_MESSAGES = 4 * 2**20
_WINDOW = 4000
_WORKER = "_regtrack_worker"
_MACHINERY = (_WORKER, "<frozen importlib", "<frozen runpy")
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


def _innermost(error: BaseException) -> types.TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry


def _operation(entry: types.TracebackType) -> str:
    """The name of the instruction that failed."""
    instructions = dis.get_instructions(entry.tb_frame.f_code)
    before = [each for each in instructions if each.offset <= entry.tb_lasti]
    return before[-1].opname if before else ""


def _uses_arguments(entry: types.TracebackType) -> bool:
    """Whether the failing line reads the command line, by whatever name."""
    frame = entry.tb_frame
    line = None
    starts = dict(dis.findlinestarts(frame.f_code))
    for instruction in dis.get_instructions(frame.f_code):
        line = starts.get(instruction.offset, line)
        if line == entry.tb_lineno and instruction.opname.startswith("LOAD_"):
            name = instruction.argval
            if instruction.opname == "LOAD_ATTR" and name == "argv":
                return True
            if (
                isinstance(name, str)
                and frame.f_locals.get(name, frame.f_globals.get(name)) is sys.argv
            ):
                return True
    return False


def _module_of(value: object) -> str:
    """By its type alone, since `isinstance` would run the code of a proxy, which may raise."""
    if issubclass(type(value), types.ModuleType):
        return str(getattr(value, "__name__", ""))
    return str(type(value).__module__)


def _sees_tensors(frame: types.FrameType) -> bool:
    """Whether the function works with torch, or with a tensor."""
    values = [*frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
    return any(_module_of(value).partition(".")[0] == "torch" for value in values)


def _origin(error: BaseException) -> dict[str, bool]:
    """How the error came about, from the code that ran and not from its text."""
    entry = _innermost(error)
    if entry is None:
        return {}
    operation = _operation(entry)
    deliberate = operation in ("RAISE_VARARGS", "RERAISE")
    file = entry.tb_frame.f_code.co_filename
    return {
        "deliberate": deliberate or isinstance(error, SystemExit),
        "reads_arguments": "-packages/" not in file and _uses_arguments(entry),
        "about_tensors": "-packages/" not in file and _sees_tensors(entry.tb_frame),
        # The worker only ever calls on a script's behalf. Any other step of it is its own.
        "in_worker": _WORKER in file and not deliberate and "CALL" not in operation,
    }


def describe(error: BaseException) -> list[dict[str, Any]]:
    """Outermost first. Torch hides causes with `from None`, so suppressed context counts too."""
    links: list[dict[str, Any]] = []
    pending: list[object] = [error]
    seen: dict[int, BaseException] = {}
    room = _ALL_MESSAGES
    while pending and len(links) < _MAX_LINKS:
        current = pending.pop(0)
        if not isinstance(current, BaseException) or id(current) in seen:
            continue
        seen[id(current)] = current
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
                **(_origin(current) if len(links) < _FULL_LINKS else {}),
            }
        )
        members = getattr(current, "exceptions", ())
        inner = vars(current).get("inner_exception")
        grouped = members if isinstance(members, tuple) else ()
        pending[:0] = [inner, current.__cause__, *grouped, current.__context__]
    first_lines = "\n".join(
        link["message"].strip().partition("\n")[0][:2000] for link in links[:_FULL_LINKS]
    )
    if found := symbols.about([*seen.values()][:_FULL_LINKS], first_lines):
        links[0]["unbacked"] = found
    return links
