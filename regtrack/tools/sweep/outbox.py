"""A sweep's drafts, one for each issue, and the `post.sh` that would post them."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec

from regtrack.support.files import digest
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.text import read_text
from regtrack.tools.sweep.backlog import ListedIssue
from regtrack.tools.sweep.drafts import about_thread, name_of, news_of, render_draft
from regtrack.tools.sweep.ledger import Entry, PostLedger
from regtrack.tools.sweep.post import LineEnding
from regtrack.tools.sweep.result import Swept
from regtrack.tracker.comments.byline import signed
from regtrack.tracker.evidence.standing import Doubt
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.upstream.github import parse_reference

KIND = "result of a sweep"
# GitHub allows 500 writes an hour, and refuses comments that follow each other within seconds.
_WRITES_AN_HOUR = 500
_PAUSE = 3
_PAUSE_FOR_MANY = 8
_SCRIPT = """#!/bin/sh
# Read each draft, and delete the lines that you do not want, before you run this.
# A line acts once, and only while its finding and its issue are as they were. Run it again at will.
cd "$(dirname "$0")" || exit
failed=0
checked() {{
    {python} -m regtrack post-line {ledger} "$@"
    case $? in
        {wrote}) sleep {pause};;
        {left}) ;;
        {limited}) exit 3;;
        130) exit 130;;
        *) failed=3; sleep {pause};;
    esac
}}
{lines}

exit $failed
"""


class _Draft(msgspec.Struct):
    """What the folder remembers of one draft."""

    name: str
    finding: str = ""  # a hash of the finding that it was written for
    text: str = ""  # a hash of it as regtrack wrote it


def _why_nothing_to_post(issue: Swept) -> str:
    """What is unconfirmed leads to no action, unless only the reporter's own GPU can confirm it."""
    if not issue.url:
        return "it has no address"
    if issue.finding in ("not testable", "unconfirmed"):
        return f"it is {issue.finding}"
    is_doubted = issue.finding == "fixed" and issue.doubt not in ("", Doubt.OTHER_DEVICE)
    return issue.doubt if is_doubted else ""


class Outbox:
    """Writes the drafts of one sweep, and then its post.sh."""

    def __init__(
        self,
        folder: Path,
        ledger: PostLedger,
        outputs: Outputs,
        posting: Posting,
        progress: Progress,
    ) -> None:
        self._folder = folder
        self._ledger = ledger
        self._outputs = outputs
        self._posting = posting
        self._progress = progress
        self._script = outputs.near(folder / "post.sh", KIND)
        self._index = outputs.near(folder / "drafts" / ".index.json", "note")
        self._drafts: dict[str, _Draft] = {}  # by address or file, those of earlier sweeps too
        with suppress(OSError, msgspec.MsgspecError):
            self._drafts = msgspec.json.decode(
                self._index.path.read_bytes(), type=dict[str, _Draft]
            )
        self._names = {draft.name.lower() for draft in self._drafts.values()}

    def _draft_of(self, issue: Swept) -> _Draft:
        key = issue.url.lower() or os.path.abspath(issue.source)
        if key not in self._drafts:
            name = name_of(issue)
            numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
            self._drafts[key] = _Draft(next(n for n in numbered if n.lower() not in self._names))
            self._names.add(self._drafts[key].name.lower())
        return self._drafts[key]

    def _text(self, issue: Swept) -> str:
        if issue.triage and os.path.isfile(issue.triage):
            verdict, _, rest = read_text(Path(issue.triage)).partition("\n\n")
            parts = [verdict, *about_thread(self._posting.fit_result(issue)), rest]
            return signed("\n\n".join(parts), news_of(issue))
        return render_draft(self._posting.fit_result(issue))

    def _lines(self, issue: Swept, entry: Entry, comments: Sequence[str]) -> list[str]:
        reference = parse_reference(issue.url)
        if issue.not_posted or reference is None:
            return []
        is_told = entry.last_news(comments) == entry.news
        # Whoever has answered the closing comment, or has opened the issue again, knows more.
        is_unanswered = not is_told or (entry.posted_on == entry.thread and not entry.closed)
        target = [str(reference.number), "--repo", reference.repository]
        commands = []
        if not is_told:
            body = os.path.relpath(issue.draft, self._folder)
            commands.append(["comment", *target, "--body-file", body])
        if issue.closable and issue.is_open and is_unanswered:
            commands.append(["close", *target, "--reason", "completed"])
        if not commands:
            issue.not_posted = "it has been told this already"
        return [shlex.join(["checked", entry.stamp, "gh", "issue", *each]) for each in commands]

    def _add(self, listed: ListedIssue) -> list[str]:
        """Write an issue's draft, unless that has been edited. Returns its lines of post.sh."""
        issue, report = listed
        draft = self._draft_of(issue)
        file = self._outputs.at(self._folder / "drafts" / f"{draft.name}.md", KIND)
        issue.draft = str(file.path)
        finding = digest(news_of(issue), issue.device, issue.detail, issue.fixed_in)
        text = self._text(issue) if file.is_free else ""
        if text:
            draft.finding = finding
            draft.text = digest(text)
        elif draft.finding != finding:
            issue.not_posted = "its draft was edited, and is about an earlier finding"
            self._progress.say(
                f"warning: {file.path} was edited for an earlier finding, and it is now"
                f" `{issue.finding}`. To get a new draft, move that one away and sweep again."
            )
        issue.not_posted = issue.not_posted or _why_nothing_to_post(issue)
        lines = []
        if issue.url:  # first, so that no earlier line can post the new text
            comments = report.issue.texts[1:] if report and report.issue else []
            with self._ledger.held(issue.url) as entry:
                entry.settle_begun(comments)
                entry.script = str(self._script.path.resolve())
                entry.news = news_of(issue)
                entry.read = report.posts if report else []
                entry.was_open = issue.is_open
                entry.stamp = digest(finding, draft.text, entry.thread, issue.is_open)
                lines = self._lines(issue, entry, comments)
        if text:
            file.write(text)
        return lines

    def write(self, backlog: Sequence[ListedIssue]) -> str:
        """Returns the script's path. It holds no text from any issue: comments come from files."""
        groups = []
        writes = 0
        try:
            for listed in backlog:
                if lines := self._add(listed):
                    groups.append("\n".join(["", f"# {news_of(listed.issue)}", *lines]))
                    writes += len(lines)
        finally:
            self._index.write(msgspec.json.encode(self._drafts).decode())
        text = _SCRIPT.format(
            python=shlex.quote(sys.executable),
            ledger=shlex.quote(str(self._ledger.folder)),
            pause=_PAUSE if writes <= _WRITES_AN_HOUR else _PAUSE_FOR_MANY,
            wrote=LineEnding.WROTE.value,
            left=LineEnding.LEFT.value,
            limited=LineEnding.LIMITED.value,
            lines="\n".join(groups),
        )
        self._script.write(text)
        return str(self._script.path)
