"""The reports of a sweep: from a search of GitHub, or from saved files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import msgspec

from regtrack.support.errors import InputError, RateLimitError, RegtrackError
from regtrack.support.files import digest, write_whole
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.support.text import counted, printable
from regtrack.tools.importing.reports import Report, report_of, reports_in
from regtrack.tools.sweep.result import Swept
from regtrack.tracker.upstream.github import GitHub, Issue, issue_from, parse_reference
from regtrack.tracker.upstream.search import Item, query_of, search

_SAVED = (".md", ".markdown", ".txt", ".json", ".ipynb", ".py")
_WISH_LABEL = re.compile(r"(?i)feature( request)?|enhancement|rfc|proposal( accepted)?")
_WISH_TITLE = re.compile(r"(?i)\W*(rfc|feature request|proposal)\b|\[(feature|feat)\]|feature:")
_WISH_FORM = "The feature, motivation and pitch"  # the heading in PyTorch's form for them


class ListedIssue(NamedTuple):
    """One row of the sweep, and its report unless that could not be read."""

    issue: Swept
    report: Report | None


def _why_not_addressed(issue: Issue) -> str:
    """Why no comment should go to an issue, whatever is found. Empty for most."""
    if issue.is_locked:
        return "it is locked"
    if issue.is_by_bot or "skipped" in issue.labels:  # the label of tests that a bot disabled
        return "a bot filed it"
    is_named_a_wish = any(map(_WISH_LABEL.fullmatch, [*issue.labels, issue.kind]))
    if is_named_a_wish or _WISH_TITLE.match(issue.title) or _WISH_FORM in issue.texts[0]:
        return "it asks for a feature"
    return ""


def _row(source: str, address: str, issue: Issue | None) -> Swept:
    reference = parse_reference(address)
    row = Swept(source=source, url=reference.url if reference else "")
    if issue:
        row.title = issue.title
        row.labels = issue.labels
        row.assignees = issue.assignees
        row.created = issue.created
        row.is_open = issue.state != "closed"
        row.not_posted = _why_not_addressed(issue)
    return row


def _unreadable(row: Swept, error: RegtrackError, progress: Progress) -> ListedIssue:
    progress.say(f"warning: {row.source} could not be read: {error}")
    row.detail = f"It could not be read: {error}"
    return ListedIssue(row, None)


def _saved(files: list[Path], progress: Progress) -> list[ListedIssue]:
    """An issue that was saved twice is one row, from the copy with the most posts."""
    listed: dict[str, ListedIssue] = {}
    for file in files:
        name = printable(str(file))
        try:
            reports = reports_in(file)
        except InputError as error:
            listed[name] = _unreadable(Swept(source=name), error, progress)
            continue
        for number, report in enumerate(reports, 1):
            source = name if len(reports) == 1 else report.url or f"{name}#{number}"
            row = _row(source, report.address, report.issue)
            key = row.url.lower() or source
            earlier = listed[key].report if key in listed else None
            if earlier is None or len(report.posts) > len(earlier.posts):
                listed[key] = ListedIssue(row, report)
    return [*listed.values()]


def _fetched(github: GitHub, item: Item, listed: Issue, cache: Path) -> Report:
    """Its comments and attachments are fetched again only when the issue has changed."""
    assert listed.reference  # a search gives no other
    file = cache / digest(listed.reference.url)
    stamp = digest(item.get("updated_at"), item.get("comments"), repr(listed))
    with suppress(OSError, msgspec.MsgspecError):
        was, report = msgspec.json.decode(file.read_bytes(), type=tuple[str, Report])
        if was == stamp:
            return report
    report = report_of(github.listed_issue(item, listed.reference), github)
    report = replace(report, pulls=github.linked_pulls(listed.reference))
    if not report.may_grow:
        write_whole(file, msgspec.json.encode((stamp, report)))
    return report


def _searched(query: str, settings: Settings, progress: Progress) -> Iterator[ListedIssue]:
    github = GitHub(settings)
    count = 0
    try:
        for item in search(github, query_of(query), progress):
            url = str(item["html_url"])
            issue = issue_from(item, parse_reference(url), [])
            row = _row(url, url, issue)
            try:
                report = _fetched(github, item, issue, settings.home / "issues")
            except RateLimitError:
                raise
            except RegtrackError as error:
                yield _unreadable(row, error, progress)
                continue
            for warning in report.unread:
                progress.say(f"warning: {url}: {warning}")
            count += 1
            yield ListedIssue(row, report)
    except RateLimitError as error:
        error.tip += f" It keeps what it has fetched ({counted(count, 'issue')}), and goes on."
        raise


def list_backlog(
    query: str, limit: int | None, settings: Settings, progress: Progress
) -> list[ListedIssue]:
    path = Path(os.path.expanduser(query))
    if os.path.isdir(path):
        files = (f for f in path.iterdir() if f.suffix.lower() in _SAVED and f.is_file())
        return _saved(sorted(f for f in files if f.stem.lower() != "readme"), progress)[:limit]
    if os.path.isfile(path) and path.suffix.lower() == ".json":
        return _saved([path], progress)[:limit]
    if os.path.exists(path) or query.startswith(("/", "./", "../", "~")) or not query.strip():
        tip = "Give a search of GitHub, or a folder of saved reports. `triage` takes one report."
        raise InputError(f"{query!r} is not a folder.", tip)
    return [*islice(_searched(query, settings, progress), limit)]
