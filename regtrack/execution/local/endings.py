"""How a trial ended, from what its ranks reported and what the supervisor saw."""

import re
import signal

import msgspec

from regtrack.execution.local.reports import Report
from regtrack.execution.local.supervisor import Watched
from regtrack.model.failures import Failure
from regtrack.support.errors import ToolError
from regtrack.support.text import size

_FULL = 8 * 2**20
_DISK = (
    "The disk filled up during a trial.",
    "Free some space, for example with `regtrack builds prune`.",
)
_DOCTOR = "`regtrack doctor --gpu` checks the rest."
_MACHINE_TROUBLE = {
    r"InvalidCxxCompiler|No working C\+\+ compiler|Failed to find C compiler": (
        "The trial needs a C++ compiler, and torch found none.",
        "Install g++, or set CXX.",
    ),
    r"fatal error: '?Python\.h": (
        "The trial needs Python's C headers, and the compiler found none.",
        "Install your Python's development package, such as python3-dev.",
    ),
    r"No space left on device|Disk quota exceeded|database or disk is full": _DISK,
    r"busy or unavailable|cudaErrorDevicesUnavailable|CUDA_ERROR_DEVICE_UNAVAILABLE": (
        "The GPU is held by another process.",
        "Wait for it, or choose another with --gpus.",
    ),
    r"uncorrectable (ECC|NVLink) error|cudaErrorECCUncorrectable|fallen off the bus|GPU is lost": (
        "The GPU has a hardware fault.",
        "Choose another with --gpus, and have this one looked at.",
    ),
    r"libcuda\.so\S* (cannot|can't|not)|cannot find -lcuda|-lcuda: No such": (
        "The trial needs the driver's libcuda, and it was not found.",
        f"Add its folder to LD_LIBRARY_PATH or TRITON_LIBCUDA_PATH. {_DOCTOR}",
    ),
    r"CalledProcessError: .*(cuda_utils|triton_launcher|main)\.c\b.*-lcuda": (
        "Triton could not build its launcher.",
        f"It needs a C compiler, Python's headers and libcuda; check CC. {_DOCTOR}",
    ),
    r"Error 80[234]\b|system not yet initialized|unsupported display driver|Driver/library version"
    r" mismatch|forward compatibility was attempted|compiled with an unsupported toolchain": (
        "The GPU's driver is not in a state to run this build.",
        _DOCTOR,
    ),
}
_FORK_TROUBLE = re.compile(
    r"in forked subprocess|CUDA (driver initialization failed|error: initialization)"
)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _ending(watched: Watched, reports: list[Report], timeout: float, cap: int) -> Failure | None:
    def rank(number: int) -> int | None:
        return number if len(reports) > 1 else None

    exits = [(number, code) for number, code in watched.exits or [] if 0 <= number < len(reports)]
    if any(report.malformed for report in reports):
        return Failure("exit", "the script damaged its trial's report")
    # A rank that died without a word comes first: its peers then fail for losing it.
    for number, code in exits:
        report = reports[number]
        if not report.chain and code < 0:
            return Failure("signal", _signal_name(-code), rank=rank(number))
        if not report.chain and (code or not report.finished):
            detail = f"exited with status {code} without raising or reaching its end"
            return Failure("exit", detail, rank=rank(number))
    if raised := [(report.ended or 0, n) for n, report in enumerate(reports) if report.chain]:
        number = min(raised)[1]
        return Failure(
            "exception",
            chain=reports[number].chain,
            natural=reports[number].natural,
            rank=rank(number),
        )
    if watched.stopped == "timeout":
        return Failure("timeout", f"timed out after {timeout:g} s", limit=timeout)
    if watched.stopped == "memory":
        return Failure("memory", f"went over the memory cap of {size(cap)}", limit=cap)
    if len(exits) < len(reports):
        return Failure("exit", "the process that watched over it was killed")
    return next((Failure("unmet", report.skip) for report in reports if report.skip), None)


def failure_of(watched: Watched, reports: list[Report], timeout: float, cap: int) -> Failure | None:
    ending = _ending(watched, reports, timeout, cap)
    asides = tuple(aside for report in reports for aside in report.asides)
    unjudged = next((report.unjudged for report in reports if report.unjudged), "")
    if not asides and not unjudged:
        return ending
    return msgspec.structs.replace(ending or Failure("aside"), asides=asides, unjudged=unjudged)


def _text(failure: Failure | None) -> str:
    if failure is None:
        return ""
    links = [*failure.chain, *(link for a in failure.asides if a.grave for link in a.chain)]
    return "\n".join(f"{link.type}: {link.message}" for link in links)


def blames_fork(failure: Failure | None) -> bool:
    return bool(_FORK_TROUBLE.search(_text(failure)))


def raise_machine_trouble(failure: Failure | None, watched: Watched) -> None:
    """What is wrong with the machine says nothing about torch, and is never stored."""
    if failure is None or failure.kind == "unmet":
        return
    if watched.free is not None and watched.free < _FULL:
        raise ToolError(*_DISK)
    text, log = _text(failure), watched.log.text()
    # A program that failed, or the worker itself, gives its reason only in the log.
    if failure.kind == "exit" or re.search(
        r"CalledProcessError|CompileError|inline_container", text
    ):
        text += "\n" + log
    for pattern, (cause, tip) in _MACHINE_TROUBLE.items():
        if any(re.search(pattern, line[:4000]) for line in text.split("\n")):
            raise ToolError(cause, tip)
