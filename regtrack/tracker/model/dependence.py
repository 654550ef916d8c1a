"""Whose problem an error over data is: the script's, a library's or torch's."""

import re
import sys
from collections.abc import Sequence
from typing import Literal

import msgspec

from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.frames import Frame, Owner
from regtrack.tracker.model.symbols import Made, Unbacked

# Operators whose number of results is data, and those that hand Python a plain value.
_NO_GRAPH_CAN_HOLD = re.compile(
    r"(aten\.)?(unbind|(unsafe_)?split|tolist|equal|allclose|is_nonzero"
    r"|__(iter|len|bool|int|index|float|contains)__)"
)


# The errors with which torch refuses a program or its input.
_FOR_BAD_INPUT = (
    "RuntimeError",
    "TorchRuntimeError",
    "Unsupported",
    "UserError",
    "ValueError",
    "IndexError",
)


class Site(msgspec.Struct, frozen=True):
    """A line of code."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Origin(msgspec.Struct, frozen=True):
    """The operator that made an unbacked symbol, and the user's line that led to it."""

    symbol: str
    operator: str
    file: str
    line: int


class DataDependence(msgspec.Struct, frozen=True):
    """An error over a value that is not known while compiling."""

    owner: Literal["script", "library", "torch"]
    site: Site  # the line that asked
    origins: list[Origin]
    expression: str = ""  # the guard's, if there was one
    operator: str = ""  # the one that asked, unless Python itself did
    library: str = ""  # the owner's name
    reached_from: Site | None = None  # the user's line that led to a site in other code

    @property
    def is_torchs(self) -> bool:
        return self.owner == "torch"


def _package(frame: Frame) -> str:
    return Frame.of(*frame).file.partition("/")[0].removesuffix(".py")


def _is_written_by_people(frame: Frame) -> bool:
    """Python's own library, and Dynamo's copies of it, only pass on their caller's question."""
    if frame.owner is Owner.LIBRARY:
        return _package(frame) not in sys.stdlib_module_names and not frame.file.startswith("<")
    return frame.owner is Owner.USER or (
        frame.owner is Owner.TORCH and "/_dynamo/" not in frame.file
    )


def _users_line(frames: Sequence[Frame]) -> Site | None:
    own = [frame for frame in frames if frame.owner is Owner.USER]
    return Site(own[-1].file, own[-1].line) if own else None


def _origin(made: Made) -> Origin:
    frames = made.program.whole
    line = _users_line(frames) or (
        Site(frames[-1].file, frames[-1].line) if frames else Site("", 0)
    )
    return Origin(made.symbol, made.operator, line.file, line.line)


def _asking_frame(seen: Unbacked) -> Frame | None:
    """The program's own frame, if the question is one that no compiler could spare it."""
    frames = [*filter(_is_written_by_people, seen.program.whole)]
    if seen.by_python or _NO_GRAPH_CAN_HOLD.fullmatch(seen.operator):
        return frames[-1] if frames else None
    return None


def _where_torch_failed(failure: Failure, seen: Unbacked) -> Frame | None:
    """None for an error that may be the script's own after all, such as a check that it broke."""
    if seen.asker.frames:
        return seen.asker.whole[-1]
    if not seen.origins:
        return None
    root = failure.root
    if root is None or not root.is_raised_by(Owner.TORCH, Owner.GENERATED):
        return None
    is_inductors = any(file.startswith("torch/_inductor/") for file in root.torch_files[-1:])
    if root.type in _FOR_BAD_INPUT and not (is_inductors and root.is_raised_by(Owner.TORCH)):
        return None
    return Frame(root.stack[-1].owner, *root.frames[-1])


def data_dependence(failure: Failure | None) -> DataDependence | None:
    """For the part of a failure that decided its outcome. None if it is not about data."""
    seen = failure.chain[0].unbacked if failure and failure.chain else None
    if not (failure and seen):
        return None
    asking = _asking_frame(seen)
    frame = asking or _where_torch_failed(failure, seen)
    if frame is None:
        return None
    owner: Literal["script", "library", "torch"] = "torch"
    if asking and asking.owner is Owner.USER:
        owner = "script"
    elif asking and asking.owner is Owner.LIBRARY:
        owner = "library"
    is_pythons_question = seen.by_python or (asking and seen.operator.startswith("__"))
    return DataDependence(
        owner=owner,
        site=Site(frame.file, frame.line),
        origins=[*map(_origin, seen.origins)],
        expression=seen.expression,
        operator="" if is_pythons_question else seen.operator,
        library=_package(frame) if owner == "library" else "",
        reached_from=None if owner == "script" else _users_line(seen.program.whole),
    )
