"""What a bug looks like: reading, matching and learning signatures."""

import math
import re
import signal
import time
import warnings
from dataclasses import dataclass
from enum import StrEnum

from regtrack.support.errors import InputError
from regtrack.tracker.model.failures import (
    UNKNOWN_BASES,
    WRAPPER,
    Failure,
    Link,
    tells_of_wrong_value,
)
from regtrack.tracker.model.frames import Owner
from regtrack.worker.protocol import MISMATCH

ANY = "any"
HANG = "hang"

_MAX_PATTERN = 4000
_MAX_REPEATS = 10_000
_MATCH_SECONDS = 1.0
_too_slow: set[str] = set()

_TYPE_PREFIX = re.compile(r"(?:[A-Za-z_]\w*\.)*([A-Z][a-z]\w*[a-z][A-Z]\w*|\w+Error): ")
# What follows these varies between builds and says nothing about which bug it is.
_NOISE = re.compile(r" \(unhinted:|\s*\(Size-like symbols| ?FakeTensor\(|(?<=[a-z)][.!]) +[A-Z]")
_VARYING = re.compile(
    r"(?P<set>(?<=[{\[])(?:(?:u|s|zuf|zf)\d+(?:, )?)+(?=[}\]]))"
    r"|(?P<values>(?<=tensor\()[^a-z)]*(?:(?:nan|inf|e|True|False)[^a-z)]*)*)"
    r"|(?P<device>CUDA(?: driver)? error:|Triton Error \[CUDA\]:)"
    r"|(?P<quote>[\u2018\u2019])"
    r"|(?P<address>0x[0-9a-fA-F]+)"
    r"|(?P<path>(?<![\w)/])(?:/[\w.+@-]+){2,})"
    r"|\b(?P<symbol>u|s|zuf|zf|buf|arg|primals_|tmp|ps|ks|op)\d+"
    r"|(?P<number>(?<![\w.])-?(?:\d+\.\d+(?:e[-+]?\d+)?|\d+\.(?=[,\]])|\d+e[-+]\d+|\d{3,}\b))"
)
_INTERNAL = re.compile(
    r'(.*?) ?INTERNAL ASSERT FAILED at "?(?:\S*/)?([\w.-]+)"?:\d+'
    r"(?:, please report a bug to PyTorch\.?)? *(.*)"
)
# One fault of a device is raised in these words by torch, by its launcher and by Triton's.
DEVICE_FAULT = r"(?:CUDA(?: driver)? error|Triton Error \[CUDA\]):"
_STAND_INS = {
    "set": r"[\w, ]+",
    "values": ".*",
    "device": DEVICE_FAULT,
    "quote": ".",  # a C++ compiler chooses them by the locale
    "address": "0x[0-9a-fA-F]+",
    "path": r"\S+",
    "number": r"[-+.e\d]+",
}


class Symptom(StrEnum):
    """The kind of failure that a report is about. It serves as a signature until one is learned."""

    ERROR = "error"
    WRONG_VALUE = "wrong-value"
    CRASH = "crash"
    SLOWDOWN = "slowdown"


@dataclass(frozen=True)
class Signature:
    """An exception type and message pattern.

    The type may also be a signal's name, `hang`, `any`, or a symptom.
    """

    type: str = ""
    message: str = ""

    def __str__(self) -> str:
        """The form that --signature takes."""
        return f"{self.type}:{self.message}" if self.message else self.type

    @property
    def symptom(self) -> Symptom | None:
        return None if self.message else next((s for s in Symptom if s == self.type), None)

    @property
    def is_of_values(self) -> bool:
        """Whether it is that of a comparison: the eager oracle's, or one of torch.testing."""
        return self.type == Symptom.WRONG_VALUE or tells_of_wrong_value(str(self))

    @property
    def slow(self) -> bool:
        """Whether a match has run out of time."""
        return self.message in _too_slow

    def matches(self, failure: Failure) -> bool:
        """Raises TimeoutError when the pattern takes too long, which decides nothing."""
        if self.type == ANY:
            return True
        if self.type == HANG:
            return failure.kind == "timeout"
        if failure.kind == "signal":
            return self.type == failure.detail
        deadline = time.monotonic() + (_MATCH_SECONDS / 50 if self.slow else _MATCH_SECONDS)
        return any(self._typed(link) and self._found(link, deadline) for link in failure.chain)

    def _typed(self, link: Link) -> bool:
        name = self.type.rpartition(".")[2]
        if not name or name == link.type or name in link.bases:
            return True
        if name == "AcceleratorError" and re.match(DEVICE_FAULT, link.message):
            return True
        if UNKNOWN_BASES in link.bases and self.message:  # then the message must do
            return True
        # A wrapper from another process keeps only the text "Type: message" of its cause.
        return bool(re.search(rf"(^|: |\.){re.escape(name)}: ", link.message, re.M))

    @property
    def _pattern(self) -> str:
        """Any spelling of a device's fault stands for all of them, also in an older header."""
        return re.sub(
            r"^(CUDA( driver)? error|Triton Error \\\[CUDA\\\]):",
            lambda _: DEVICE_FAULT,
            self.message,
        )

    def _found(self, link: Link, deadline: float) -> bool:
        import regex

        try:
            left = max(deadline - time.monotonic(), 1e-3)
            texts = [link.message] if link.message.strip() else [link.message, _place(link)]
            return any(regex.search(self._pattern, text, regex.M, timeout=left) for text in texts)
        except TimeoutError:
            _too_slow.add(self.message)
            raise
        except regex.error:
            return False


def _place(link: Link) -> str:
    """What stands for the message of an error that has none: the function of torch that raised."""
    raiser = link.raiser
    if not (raiser and raiser.owner is Owner.TORCH):
        return ""
    return f"raised in {raiser.function} of {raiser.file.rpartition('/')[2]}"


def _check_pattern(pattern: str) -> None:
    # The matcher unrolls counted repeats, so nested ones could take all memory.
    counts = (max(int(n[:9]), 1) for n in re.findall(r"(?<!\\)\{([0-9]+)", pattern))
    unrolled = sum(counts) if "(" not in pattern else math.prod(counts)
    if len(pattern) > _MAX_PATTERN or unrolled > _MAX_REPEATS:
        raise ValueError(
            f"the message is over the limit of {_MAX_PATTERN} characters or {_MAX_REPEATS} repeats"
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the message is not a regular expression: {error}") from error


def make_signature(type_: str, message: str = "") -> Signature:
    """Raises ValueError, saying why, when the two do not make a signature."""
    type_ = type_.strip()
    if type_.lower() in (ANY, HANG, "timeout"):
        type_ = ANY if type_.lower() == ANY else HANG
    elif type_.lower() == Symptom.WRONG_VALUE:
        type_ = type_.lower()
    elif type_.upper() in signal.Signals.__members__:
        type_ = type_.upper()
    elif not re.fullmatch(r"([A-Za-z_][\w.]*)?", type_) or not (type_ or message):
        raise ValueError(f"{type_!r} is not an exception type, a signal, hang or any")
    if message and (
        type_ in (ANY, HANG, Symptom.WRONG_VALUE) or type_ in signal.Signals.__members__
    ):
        raise ValueError(f"{type_} has no message to match")
    _check_pattern(message)
    return Signature(type_, message)


def parse_signature(text: str) -> Signature:
    type_, _, message = text.partition(":")
    try:
        return make_signature(type_, message.lstrip())
    except ValueError as error:
        raise InputError(f"Bad signature: {error}.", "Give any, TYPE or TYPE:REGEX.") from error


def _escape(text: str) -> str:
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)


def _pattern(line: str) -> str:
    line = _NOISE.split(line, maxsplit=1)[0]
    if len(line) > 160:
        line = line[:160].rpartition(" ")[0]
    pattern = ""
    position = 0
    for match in _VARYING.finditer(line):
        stand_in = _STAND_INS.get(match.lastgroup or "") or rf"{match['symbol']}\d+"
        pattern += _escape(line[position : match.start()]) + stand_in
        position = match.end()
    return pattern + _escape(line[position:].rstrip(". "))


def generalise(type_: str, line: str) -> Signature:
    """A signature for one error line, blind to wrappers, symbol numbers, addresses and paths."""
    line = line[:2000]
    while wrapped := _TYPE_PREFIX.match(line):
        type_ = wrapped[1]
        line = line[wrapped.end() :]
    type_ = type_.rpartition(".")[2]
    if wrapped := WRAPPER.match(line):  # its own words and its type change between releases
        type_ = ""
        line = line[wrapped.end() :]
    if re.match(DEVICE_FAULT, line):  # newer releases raise a subclass, and Triton does not
        type_ = "RuntimeError"
    if type_ == MISMATCH:
        return Signature(type_, _pattern(line.partition(": ")[0]))
    if found := _INTERNAL.match(line):
        # The condition is often just `false`; the file and the words after it tell which it is.
        parts = (
            _pattern(found[1]),
            "INTERNAL ASSERT FAILED",
            _escape(found[2]),
            _pattern(found[3]),
        )
        return Signature(type_, ".*".join(filter(None, parts)))
    return Signature(type_, _pattern(line))


def learn(failure: Failure) -> Signature | None:
    """The signature of one failure. Two failures are the same error when these are equal."""
    if root := failure.root:
        return generalise(root.type, root.first_line or _place(root))
    if failure.kind == "signal":
        return Signature(failure.detail)
    return Signature(HANG) if failure.kind == "timeout" else None
