"""The error of a plain trial, read from what Python printed."""

import builtins
import re

from regtrack.tracker.model.failures import UNKNOWN_BASES, Link

_START = re.compile(
    r"^(?:\[rank\d+\]: ?|[ |+]*)(?:Exception Group )?Traceback \(most recent call last\):$"
)
_PREFIX = re.compile(r"^\[rank\d+\]: ?")
_FRAME = re.compile(r'^  File "(.*)", line (\d+)(?:, in (.*))?$')
_ERROR = re.compile(r"^(?:[\w<>]+\.)*(\w+)(?:: ?(.*))?$")
_JOINS = ("During handling of the above exception", "The above exception was the direct cause")
_END_OF_TEST = re.compile(r"^(={20,}|-{20,})$")


def _bases(name: str) -> tuple[str, ...]:
    kind = getattr(builtins, name, None)
    if isinstance(kind, type) and issubclass(kind, BaseException):
        return tuple(base.__name__ for base in kind.__mro__[1:-1])
    return (UNKNOWN_BASES,)


def _link(lines: list[str]) -> Link | None:
    """From the lines that follow one `Traceback`."""
    frames: list[tuple[str, int, str]] = []
    source = ""
    for number, line in enumerate(lines):
        if frame := _FRAME.match(line):
            frames.append((frame[1], int(frame[2]), frame[3] or "<module>"))
            following = lines[number + 1 : number + 2]
            source = following[0].strip() if following and following[0].startswith("    ") else ""
        elif error := _ERROR.match(line):
            rest = lines[number + 1 :]
            ends = (
                n
                for n, each in enumerate(rest)
                if each.startswith(_JOINS) or _END_OF_TEST.match(each)
            )
            message = "\n".join([error[2] or "", *rest[: next(ends, len(rest))]]).strip()
            return Link(error[1], message, _bases(error[1]), tuple(frames[-60:]), source[:300])
    return None


def chains_in(log: str) -> list[tuple[Link, ...]]:
    """Each error that was printed, in order. Within one, the outermost exception is first."""
    lines = [_PREFIX.sub("", line) for line in log.split("\n")]
    starts = [number for number, line in enumerate(lines) if _START.match(line)]
    chains: list[tuple[Link, ...]] = []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        if link := _link(lines[start + 1 : end]):
            joined = chains and any(
                line.startswith(_JOINS) for line in lines[max(start - 2, 0) : start]
            )
            chains.append((link, *chains.pop()) if joined else (link,))
    return chains


def exit_link(log: str, status: int) -> Link:
    """For a script that printed no traceback: a syntax error, or else `sys.exit`."""
    last = log.strip().rpartition("\n")[2][:2000]
    error = _ERROR.match(last)
    if error and "SyntaxError" in (error[1], *_bases(error[1])):
        return Link(error[1], error[2] or "", _bases(error[1]))
    message = f"{last}\n{status}".strip()
    return Link("SystemExit", message, _bases("SystemExit"), deliberate=True)
