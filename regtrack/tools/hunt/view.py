"""A hunt for people: each finding as a repro and as a bug report, and all of them as a table."""

from regtrack.support.markup import block, code, plain
from regtrack.support.text import counted, one_line
from regtrack.tools.hunt.causes import Cause
from regtrack.tools.hunt.programs import Program
from regtrack.tools.hunt.result import Hunt, HuntFinding
from regtrack.tracker.catalog.header import write_header
from regtrack.tracker.comments.comment import Comment
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.header import Header, SignatureTable
from regtrack.tracker.model.machine import Machine
from regtrack.tracker.model.signatures import learn

_DOES = {"wrong-value": "gives a wrong value for", "crash": "fails on", "guard": "guards on"}


def _title(program: Program, kind: str) -> str:
    """In a drawn program, the cause may lie before the operator or after it."""
    name = program.operator.name
    subject = name if program.is_plain else f"A program that calls {name}"
    return f"{subject} {_DOES[kind]} an unbacked size under {program.mode}"


def as_repro(program: Program, cause: Cause, failure: Failure, build: Build) -> str:
    signature = learn(failure)
    header = Header(
        title=_title(program, cause.kind),
        tags=("hunt", "unbacked"),
        note=f"Found on torch {build.label}.",
        devices=("cpu",) if program.device == "cpu" else ("cuda",),
        signature=SignatureTable.of(signature) if signature else None,
    )
    return write_header(header, ("torch",)) + program.source()


def as_draft(program: Program, finding: HuntFinding, build: Build, machine: Machine) -> str:
    """Under the headings of PyTorch's form for compiler bugs."""
    sizes = ", ".join(map(str, program.sizes))
    words = (
        f"Eager runs this at the sizes {sizes}, and so does the compiler where the size is backed."
    )
    if finding.passes_on:
        words += f" It passes on {plain(finding.passes_on)}."
    if finding.kind == "wrong-value":
        words += " The tolerances are the default ones. By a float64 baseline it is not rounding."
    parts = [
        f"**{plain(_title(program, finding.kind))}**",
        "### Describe the bug",
        f"{words} A fuzzer found it.",
        block(program.source(), "python"),
        "### Error logs",
        code(finding.failure),
        "### Versions",
        f"torch {plain(build.label)} on {program.device}; {plain(str(machine), 300)}.",
    ]
    labels = ["oncall: pt2", "module: dynamic shapes", "topic: fuzzer"]
    return Comment([*parts], [Device(program.device).not_tested], labels).markdown("found")


def hunt_table(found: Hunt) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            each.kind,
            "known" if each.known else "new",
            one_line(", ".join(each.operators), 40),
            each.script,
            each.failure,
        ]
        for each in found.findings
    ]
    return ["kind", "", "operators", "script", "failure"], rows


def closing_words(found: Hunt) -> str:
    tried = f"{counted(found.programs, 'program')} on torch {found.torch} ({found.device})"
    words = [f"{tried} gave {counted(len(found.findings), 'finding')}."]
    if found.reported_before:
        words.append(f"Earlier hunts have reported {found.reported_before} more.")
    if found.untested:
        words.append(f"No program could be made of {counted(len(found.untested), 'operator')}.")
    if found.unconfirmed:
        words.append(f"{found.unconfirmed} more are unconfirmed.")
    if found.ended != "done":
        words.append("It ended early; the same command goes on.")
    return " ".join(words)
