"""The status for programs: JSON, CSV and JUnit XML."""

import re
from xml.etree import ElementTree

import msgspec

from regtrack.support.markup import csv_table
from regtrack.support.text import printable
from regtrack.tracker.evidence.history import NOT_RUN, OUTCOMES
from regtrack.tracker.status.duplicates import Duplicates
from regtrack.tracker.status.result import PatchedOutcomes, ReproState, StateChange, StatusReport
from regtrack.tracker.status.table import Row, Status, Track

_CSV_HEAD = "repro device with state since flag title tags issue failure"
_JUNIT = {"bug": "failure", "flaky": "failure", "other": "error", "skip": "skipped"}


def _label(status: Status, place: int | None) -> str | None:
    return None if place is None else status.columns[place].label


def _state_of(status: Status, row: Row, labels: list[str]) -> ReproState:
    def outcomes(line: Track) -> dict[str, str]:
        cells = zip(labels, line.cells, strict=True)
        return {label: OUTCOMES[cell] for label, cell in cells if cell != NOT_RUN}

    header = row.repro.header
    return ReproState(
        repro=row.name,
        argument=row.argument,
        title=header.title,
        tags=header.tags,
        device=row.device,
        revision=row.revision,
        state=row.state,
        headline=status.headline(row),
        confirmed=row.is_confirmed,
        ran=not row.never_ran,
        unchecked=row.unchecked,
        after=_label(status, row.before),
        findings=row.findings,
        since=_label(status, row.since),
        newest=_label(status, row.newest),
        detail=row.detail,
        issue=header.issue or None,
        issue_state=row.issue_state,
        flag=row.call_to_act or None,
        signature=row.signature or None,
        failure=row.failure or None,
        changes=[
            StateChange(labels[change.before], labels[change.after], change.was, change.now)
            for change in status.news(row)
        ],
        outcomes=outcomes(row.stock),
        patched=[PatchedOutcomes(line.variant, outcomes(line)) for line in row.patched],
    )


def status_report(status: Status) -> StatusReport:
    labels = [column.label for column in status.columns]
    return StatusReport(
        builds=labels,
        broke=[row.name for row in status.broke()],
        ran_on_newest=status.ran_on_newest(),
        scripts_left_out=status.scripts,
        duplicates=[[row.name for row in group] for group, _ in Duplicates(status).groups()],
        repros=[_state_of(status, row, labels) for row in status.rows],
    )


def render_json(status: Status) -> str:
    text = msgspec.json.format(msgspec.json.encode(status_report(status))).decode()
    # These are legal in JSON as they are, but a terminal acts on them.
    return (
        re.sub("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda m: f"\\u{ord(m[0]):04x}", text)
        + "\n"
    )


def render_csv(status: Status) -> str:
    places = status.with_results()
    builds = [status.columns[place].label for place in places]
    rows = []
    for row in status.rows:
        header = row.repro.header
        about = [header.title, " ".join(header.tags), header.issue]
        flags = filter(None, [row.call_to_act, "" if row.is_confirmed else "unconfirmed"])
        state = [row.state, _label(status, row.since), "; ".join(flags)]
        failure = row.failure or ("the script checks nothing" if row.unchecked else "")
        for line in row.lines:
            texts = ["stock", *state, *about, failure]
            if line.variant:
                texts = [line.variant, "", "", "", *about, ""]
            outcomes = (OUTCOMES[line.cells[place]] for place in places)
            rows.append([row.name, row.device, *texts, *outcomes])
    return csv_table([*_CSV_HEAD.split(), *builds], rows)


def _xml(text: str) -> str:
    return re.sub("[\ufffe\uffff]", "", printable(text))


def render_junit(status: Status) -> str:
    """One test for each repro and device, decided by its newest stock outcome."""
    root = ElementTree.Element("testsuites", name="regtrack")
    suite = ElementTree.SubElement(root, "testsuite", name="regtrack")
    for row in status.rows:
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"regtrack.{_xml(row.device)}", name=_xml(row.name)
        )
        properties = ElementTree.SubElement(case, "properties")
        for name, value in (
            ("state", row.state),
            ("since", _label(status, row.since)),
            ("torch", _label(status, row.newest)),
        ):
            ElementTree.SubElement(properties, "property", name=name, value=_xml(value or ""))
        outcome = (
            "skip" if row.newest is None or row.edited else OUTCOMES[row.stock.cells[row.newest]]
        )
        if kind := _JUNIT.get("flaky" if row.state == "flaky" else outcome):
            message = _xml(f"{status.headline(row)}: {row.detail}")
            ElementTree.SubElement(case, kind, message=message).text = _xml(row.failure)
        history = ", ".join(status.history(row.stock))
        if row.unchecked:
            history += " (checks nothing)"
        ElementTree.SubElement(case, "system-out").text = _xml(history)
    counts = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for element in (root, suite):
        element.attrib |= {name: str(len([*suite.iter(tag)])) for name, tag in counts.items()}
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, "unicode") + "\n"
