"""What a bug looks like, and how a failure is judged against that."""

import re
import signal
from dataclasses import dataclass

from regtrack.model.failures import Failure, Link, Outcome
from regtrack.support.errors import InputError

ANY = "any"
HANG = "hang"

_NO_GPU = re.compile(
    r"Torch not compiled with CUDA enabled|Found no NVIDIA driver|No (CUDA|HIP) GPUs are available"
    r"|no CUDA-capable device|NVIDIA driver on your system is too old|invalid device ordinal"
    r"|CUDA driver version is insufficient|PyTorch is not linked with support for cuda"
    r"|ProcessGroupNCCL is only supported with GPUs|doesn't have NCCL built in"
    r"|Cannot access accelerator device when none is available"
)
_NO_ATTRIBUTE = re.compile(
    r"module 'torch[\w.]*' has no attribute|torch[\w.]* does not exist"
    r"|'_OpNamespace'.* has no attribute"
)
_NO_MEMORY = re.compile(r"out of memory|can't allocate memory|std::bad_alloc", re.I)
_TYPE_PREFIX = re.compile(r"(?:[A-Za-z_]\w*\.)*([A-Z][a-z]\w*[a-z][A-Z]\w*|\w+Error): ")
# What follows these varies between builds and says nothing about which bug it is.
_NOISE = re.compile(r" \(unhinted:|\s*\(Size-like symbols| ?FakeTensor\(|(?<=[a-z)][.!]) +[A-Z]")
_VARYING = re.compile(
    r"(?P<set>(?<=[{\[])(?:(?:u|s|zuf|zf)\d+(?:, )?)+(?=[}\]]))"
    r"|(?P<address>0x[0-9a-fA-F]+)"
    r"|(?P<path>(?<![\w)/])(?:/[\w.+@-]+){2,})"
    r"|\b(?P<symbol>u|s|zuf|zf|buf|arg|primals_|tmp|ps|ks)\d+"
    r"|(?P<number>(?<![\w.])\d+\.\d+(?:e[-+]?\d+)?|\b\d{3,}\b)"
)
_STAND_INS = {
    "set": r"[\w, ]+",
    "address": "0x[0-9a-fA-F]+",
    "path": r"\S+",
    "number": r"[-+.e\d]+",
}


@dataclass(frozen=True)
class Signature:
    """An exception type and message pattern. The type may be a signal's name, `hang` or `any`."""

    type: str = ""
    message: str = ""

    def __str__(self) -> str:
        """The form that --signature takes."""
        return f"{self.type}:{self.message}" if self.message else self.type

    def matches(self, failure: Failure) -> bool:
        if self.type == ANY:
            return not _lacks_gpu(failure)
        if self.type == HANG:
            return failure.kind == "timeout"
        if failure.kind == "signal":
            return self.type == failure.detail
        return any(self._matches_link(link) for link in failure.chain)

    def _matches_link(self, link: Link) -> bool:
        name = self.type.rpartition(".")[2]
        # A wrapper from another process keeps only the text "Type: message" of its cause.
        quoted = re.search(rf"(^|: |\.){re.escape(name)}: ", link.message, re.M)
        typed = not name or name == link.type or name in link.bases or bool(quoted)
        return typed and re.search(self.message, link.message, re.M) is not None


def make_signature(type_: str, message: str = "") -> Signature:
    """Raises ValueError, saying why, when the two do not make a signature."""
    type_ = type_.strip()
    if type_.lower() in (ANY, HANG, "timeout"):
        type_ = ANY if type_.lower() == ANY else HANG
    elif type_.upper() in signal.Signals.__members__:
        type_ = type_.upper()
    elif not re.fullmatch(r"([A-Za-z_][\w.]*)?", type_) or not (type_ or message):
        raise ValueError(f"{type_!r} is not an exception type, a signal, hang or any")
    if message and (type_ in (ANY, HANG) or type_ in signal.Signals.__members__):
        raise ValueError(f"{type_} has no message to match")
    try:
        re.compile(message)
    except re.error as error:
        raise ValueError(f"the message is not a regular expression: {error}") from error
    return Signature(type_, message)


def parse_signature(text: str) -> Signature:
    type_, _, message = text.partition(":")
    try:
        return make_signature(type_, message.lstrip())
    except ValueError as error:
        raise InputError(f"Bad signature: {error}.", "Give any, TYPE or TYPE:REGEX.") from error


def _lacks_gpu(failure: Failure) -> bool:
    return any(_NO_GPU.search(link.message) for link in failure.chain)


def _is_incidental(failure: Failure) -> bool:
    """Whether this says more about the script's fit to the build or machine than about a bug."""
    root = failure.root
    if root is None:
        return failure.kind in ("memory", "exit") or failure.detail == "SIGKILL"
    names = {root.type, *root.bases}
    unparsed = "SyntaxError" in names and not root.frames
    return (
        unparsed
        or bool(names & {"ImportError", "MemoryError", "OutOfMemoryError"})
        or bool(_NO_ATTRIBUTE.search(root.first_line) or _NO_MEMORY.search(root.first_line))
    )


def judge(failure: Failure | None, signature: Signature | None) -> Outcome:
    if failure is None:
        return "pass"
    if failure.kind == "unmet":
        return "skip"
    if signature and signature.matches(failure):
        return "bug"
    if _lacks_gpu(failure):
        return "skip"
    return "other" if signature or _is_incidental(failure) else "bug"


def _escape(text: str) -> str:
    return re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", text)


def generalise(type_: str, line: str) -> Signature:
    """A signature for one error line, blind to wrappers, symbol numbers, addresses and paths."""
    while wrapped := _TYPE_PREFIX.match(line):
        type_, line = wrapped[1], line[wrapped.end() :]
    line = _NOISE.split(line, maxsplit=1)[0]
    if len(line) > 160:
        line = line[:160].rpartition(" ")[0]
    pattern, position = "", 0
    for match in _VARYING.finditer(line):
        stand_in = _STAND_INS.get(match.lastgroup or "") or rf"{match['symbol']}\d+"
        pattern += _escape(line[position : match.start()]) + stand_in
        position = match.end()
    return Signature(type_.rpartition(".")[2], pattern + _escape(line[position:].rstrip(". ")))


def learn(failure: Failure) -> Signature | None:
    """The signature of one failure. Two failures are the same error when these are equal."""
    if root := failure.root:
        return generalise(root.type, root.first_line)
    if failure.kind == "signal":
        return Signature(failure.detail)
    return Signature(HANG) if failure.kind == "timeout" else None
