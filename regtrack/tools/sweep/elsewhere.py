"""The rows that this machine cannot test: a file that takes them to another, and their way back.

The other machine sweeps that file, so its findings rest on the same rules.
"""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import msgspec

from regtrack.support.errors import InputError
from regtrack.support.files import digest
from regtrack.support.outputs import Outputs
from regtrack.support.text import read_text
from regtrack.tools.importing.reports import Report
from regtrack.tools.sweep.backlog import ListedIssue
from regtrack.tools.sweep.outbox import KIND
from regtrack.tools.sweep.result import Sweep, Swept

_RESULTS = "elsewhere-results.json"
_MAX_BYTES = 64 * 2**20
# What belongs to the listing here, and not to the trials there.
_OURS = {"source", "url", "title", "labels", "assignees", "created", "is_open", "not_posted"}
_OURS |= {"repro", "triage", "draft", "duplicates", "pointers"}


def _posts(report: Report) -> list[str]:
    posts = [f"````python\n{report.posts[0]}\n````"] if report.is_script else report.posts
    return [post.replace("\r\n", "\n") for post in posts]


def stamp_of(report: Report) -> str:
    """A hash of what it says, which is the same on the other machine."""
    return digest(_posts(report))


def _as_saved(issue: Swept, report: Report) -> dict[str, object]:
    """In the form of GitHub's API."""
    authors = report.issue.authors if report.issue else []
    body, *comments = (
        {"body": post, "user": {"login": "".join(authors[place : place + 1])}}
        for place, post in enumerate(_posts(report))
    )
    return {"html_url": issue.url, "title": issue.title, **body, "comments": comments}


def send(backlog: Sequence[ListedIssue], folder: Path, outputs: Outputs) -> str:
    """Write the reports that are not testable. Returns the command for them, if there are any."""
    saved = [
        _as_saved(issue, report)
        for issue, report in backlog
        if report and issue.repro and issue.finding == "not testable"
    ]
    if not saved:
        return ""
    file = outputs.near(folder / "elsewhere.json", KIND)
    file.write(json.dumps(saved, indent=1))
    return f"{shlex.join(['regtrack', 'sweep', file.path.name, '--json'])} > {_RESULTS}"


def brought_back(folder: Path) -> dict[str, Swept]:
    """By each report's stamp, what another machine could test."""
    file = folder / _RESULTS
    if not file.exists():
        return {}
    try:
        rows = msgspec.json.decode(read_text(file, _MAX_BYTES), type=Sweep).issues
    except msgspec.MsgspecError as error:
        tip = "Run its command on the other machine again, or delete the file."
        raise InputError(f"{file} is not the output of `sweep --json`: {error}.", tip) from error
    return {row.stamp: row for row in rows if row.stamp and row.finding != "not testable"}


def take_in(backlog: Sequence[ListedIssue], theirs: dict[str, Swept]) -> None:
    """Only for a row that is not testable here, and whose report has not changed since."""
    for issue, _ in backlog:
        if issue.finding == "not testable" and issue.stamp in theirs:
            for name in set(issue.__struct_fields__) - _OURS:
                setattr(issue, name, getattr(theirs[issue.stamp], name))
            issue.is_from_elsewhere = True
