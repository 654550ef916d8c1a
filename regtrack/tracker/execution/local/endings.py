"""Put what a trial's ranks reported, and what its supervisor saw, into one record. Nothing here
decides an outcome, but trouble with the machine or with a hook is raised as an error.
"""

import os
import re
import signal
from pathlib import Path

import msgspec

from regtrack.support.errors import ToolError
from regtrack.support.text import size
from regtrack.tracker.execution.local.reports import RankReport
from regtrack.tracker.execution.local.supervisor import Watched
from regtrack.tracker.model import simulation
from regtrack.tracker.model.conduct import Conduct
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.failures import Aside, Failure
from regtrack.tracker.model.frames import Places
from regtrack.tracker.model.judging import grave_links, text_of
from regtrack.tracker.model.request import TrialSpec
from regtrack.tracker.model.tracebacks import chains_in, exit_link
from regtrack.tracker.model.trouble import DISK_FULL, trouble_in
from regtrack.worker.hooking import ABSENT
from regtrack.worker.torch_hooks import TABLE

_NEEDED = ("needed", "simulation")
_FULL = 8 * 2**20
_FORK_TROUBLE = re.compile(
    r"in forked subprocess|CUDA (driver initialization failed|error: initialization)"
)


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _printed_error(log: str, status: int, rank: int | None) -> Failure:
    """A plain trial has only its output. unittest prints one error for each test that failed."""
    chains = chains_in(log)
    exited = Failure("exception", chain=(exit_link(log, status),), rank=rank, status=status)
    if chains and re.search(r"^FAILED \(", log, re.M):
        return msgspec.structs.replace(exited, asides=tuple(Aside("test", c) for c in chains))
    if chains:
        return msgspec.structs.replace(exited, chain=chains[-1 if rank is None else 0])
    return exited


def _ending(spec: TrialSpec, watched: Watched, reports: list[RankReport]) -> Failure | None:
    def rank(number: int) -> int | None:
        return number if len(reports) > 1 else None

    exits = {number: code for number, code in watched.exits or [] if 0 <= number < len(reports)}
    if any(report.malformed for report in reports):
        return Failure("exit", "the script damaged its trial's report")
    # A rank that died without a word comes first: its peers then fail for losing it.
    for number, code in exits.items():
        report = reports[number]
        if not report.chain and code < 0:
            return Failure("signal", _signal_name(-code), rank=rank(number))
        if spec.request.plain:
            if code:
                return _printed_error(watched.log.text(), code, rank(number))
        elif not report.chain and (code or not report.finished):
            detail = f"exited with status {code} without raising or reaching its end"
            return Failure("exit", detail, rank=rank(number), status=code)
    if raised := [(report.ended or 0, n) for n, report in enumerate(reports) if report.chain]:
        number = min(raised)[1]
        report = reports[number]
        status = exits.get(number, 0)
        return Failure(
            "exception",
            chain=report.chain,
            natural=report.natural,
            rank=rank(number),
            status=status,
        )
    if watched.stopped == "timeout":
        return Failure("timeout", f"timed out after {spec.timeout:g} s", limit=spec.timeout)
    if watched.stopped == "memory":
        cap = spec.memory
        return Failure("memory", f"went over the memory cap of {size(cap)}", limit=cap)
    if len(exits) < len(reports):
        return Failure("exit", "the process that watched over it was killed", temporary=True)
    return None


def _conduct(spec: TrialSpec, reports: list[RankReport]) -> Conduct:
    return Conduct(
        compiled=sum(len(report.work) for report in reports),
        questions=tuple(question for report in reports for question in report.questions),
        left_where_it_asked=any(report.left_where_it_asked for report in reports),
        offered_gpu=spec.device != "cpu",
        used_gpu=any(report.gpu for report in reports),
        tests=next((report.tests for report in reports if report.tests), None),
        test_runs=tuple(reports[0].test_runs.values()) if len(reports) == 1 else (),
        rounding=next((report.rounding for report in reports if report.rounding), None),
        is_random=any(report.retry == "same draws" for report in reports),
        simulated=spec.device == Device.CUDA_SIM,
        kernel_not_run=max(report.kernel_not_run for report in reports),
        card_may_differ=max(report.card_may_differ for report in reports),
        beyond_simulation=max(report.beyond_simulation for report in reports),
    )


def _places(spec: TrialSpec, report: RankReport) -> Places:
    folders = (spec.build.torch_folder, Path(spec.build.facts.file).parent)
    torch = {f"{form(folder)}/" for folder in folders for form in (os.fspath, os.path.realpath)}
    return Places(tuple(torch), report.installed, str(spec.request.repro.path))


def failure_of(spec: TrialSpec, watched: Watched, reports: list[RankReport]) -> Failure | None:
    """None for a script that ended well, and did nothing that a rule could object to."""
    ending = _ending(spec, watched, reports)
    conduct = _conduct(spec, reports)
    asides = tuple(aside for report in reports for aside in report.asides)
    unjudged = next((report.unjudged for report in reports if report.unjudged), "")
    if not (ending or asides or unjudged) and conduct.is_unremarkable:
        return None
    ending = ending or Failure("aside")
    failure = msgspec.structs.replace(
        ending, asides=ending.asides + asides, unjudged=unjudged, conduct=conduct
    )
    return failure.labelled(_places(spec, reports[0]))


def blames_fork(failure: Failure | None) -> bool:
    return bool(failure and _FORK_TROUBLE.search(text_of(grave_links(failure))))


def raise_machine_trouble(failure: Failure | None, watched: Watched) -> None:
    """What is wrong with the machine says nothing about torch, and is never stored."""
    if failure is None or (failure.kind == "aside" and not failure.asides):
        return
    text = text_of(grave_links(failure))
    # A program that failed, or the worker itself, gives its reason only in the log.
    if failure.kind == "exit" or re.search(
        r"CalledProcessError|CompileError|inline_container|Error building extension", text
    ):
        text += "\n" + watched.log.text()
    full = watched.free is not None and watched.free < _FULL
    if failure.conduct and failure.conduct.simulated and simulation.limit_in(text):
        text = ""  # nothing on this machine could mend that
    if trouble := DISK_FULL if full else trouble_in(text):
        raise ToolError(trouble.cause, trouble.tip)


def speed_up_failed(reports: list[RankReport]) -> bool:
    faults = (name for report in reports for name in report.faults)
    return any(name in TABLE and TABLE[name].role == "speed-up" for name in faults)


def raise_hook_trouble(spec: TrialSpec, failure: Failure | None, reports: list[RankReport]) -> None:
    """A trial that lacked a hook which it needed, or in which the worker itself failed."""
    problems = {name: reason for report in reports for name, reason in report.faults.items()}
    for report in reports:
        for name, state in report.hooks.items():
            if state == ABSENT and report.work and name in TABLE and TABLE[name].role in _NEEDED:
                problems[name] = "this build lacks it"
    causes = [
        f"its hook {name} ({TABLE[name].module}.{TABLE[name].attribute}) does not fit: {reason}"
        for name, reason in problems.items()
        if name in TABLE and TABLE[name].role in (*_NEEDED, "optional")
    ]
    links = grave_links(failure) if failure else []
    causes += [f"its worker raised {x.type}: {x.first_line}" for x in links if x.in_worker]
    if causes:
        tip = "This is regtrack's fault, not torch's. Please report it; --plain needs no hook."
        raise ToolError(f"regtrack cannot watch torch {spec.build.label}: {causes[0]}.", tip)
