"""How a trial ended, from what its ranks reported and what the supervisor saw."""

import json
import re
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from regtrack.execution.local.supervisor import Watched
from regtrack.model.failures import Failure, Link
from regtrack.support.errors import ToolError
from regtrack.support.text import size

Report = dict[str, Any]

_MAX_REPORT = 4 * 2**20
_MACHINE_TROUBLE = {
    r"InvalidCxxCompiler|No working C\+\+ compiler|Failed to find C compiler": (
        "The trial needs a C++ compiler, and torch found none.",
        "Install g++, or set CXX.",
    ),
    r"fatal error: Python\.h: No such file": (
        "The trial needs Python's C headers, and the compiler found none.",
        "Install your Python's development package, such as python3-dev.",
    ),
    r"No space left on device|Disk quota exceeded": (
        "The disk filled up during a trial.",
        "Free some space, for example with `regtrack builds prune`.",
    ),
}
_FORK_TROUBLE = re.compile(
    r"in forked subprocess|CUDA (driver initialization failed|error: initialization)"
)


def read_reports(folder: Path, ranks: int) -> list[Report]:
    """Each rank's events, merged so that later ones win."""
    reports: list[Report] = [{} for _ in range(ranks)]
    for rank, report in enumerate(reports):
        path = folder / f"report-{rank}.jsonl"
        if path.is_file():
            with path.open("rb") as file, suppress(ValueError, TypeError):  # cut short by a kill
                for line in file.read(_MAX_REPORT).splitlines():
                    report.update(json.loads(line))
    return reports


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def failure_of(watched: Watched, reports: list[Report], timeout: float, cap: int) -> Failure | None:
    def rank(number: int) -> int | None:
        return number if len(reports) > 1 else None

    exits = watched.exits or []
    # A rank that died without a word comes first: its peers then fail for losing it.
    for number, code in exits:
        if "chain" not in reports[number] and code < 0:
            return Failure("signal", _signal_name(-code), rank=rank(number))
        if "chain" not in reports[number] and (code or "ended" not in reports[number]):
            detail = f"exited with status {code} without raising or reaching its end"
            return Failure("exit", detail, rank=rank(number))
    if raised := [(report["ended"], n) for n, report in enumerate(reports) if "chain" in report]:
        number = min(raised)[1]
        chain = msgspec.convert(reports[number]["chain"], tuple[Link, ...])
        return Failure("exception", chain=chain, rank=rank(number))
    if watched.stopped == "timeout":
        return Failure("timeout", f"timed out after {timeout:g} s", limit=timeout)
    if watched.stopped == "memory":
        return Failure("memory", f"went over the memory cap of {size(cap)}", limit=cap)
    if len(exits) < len(reports):
        return Failure("exit", "the process that watched over it was killed")
    return next((Failure("unmet", report["skip"]) for report in reports if "skip" in report), None)


def _text(failure: Failure | None) -> str:
    return "\n".join(f"{link.type}: {link.message}" for link in failure.chain) if failure else ""


def blames_fork(failure: Failure | None) -> bool:
    return bool(_FORK_TROUBLE.search(_text(failure)))


def raise_machine_trouble(failure: Failure | None) -> None:
    """What is wrong with the machine says nothing about torch, and is never stored."""
    for pattern, (cause, tip) in _MACHINE_TROUBLE.items():
        if re.search(pattern, _text(failure)):
            raise ToolError(cause, tip)
