"""One line of `post.sh`: run its `gh` command only if that is still right, and only once."""

import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path

from regtrack.support.errors import InputError, RateLimitError, RegtrackError, ToolError
from regtrack.support.markup import COMMENT_LIMIT
from regtrack.support.progress import Progress
from regtrack.support.settings import OFF, Settings
from regtrack.support.text import read_text
from regtrack.tools.sweep.ledger import Entry, PostLedger, fingerprint
from regtrack.tracker.upstream.github import GitHub, Issue, Reference, parse_reference

_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class LineEnding(IntEnum):
    """How a line ended, as its exit status. With any other status it failed."""

    WROTE = 0
    LEFT = 10  # there was nothing to do, or it would have been wrong
    LIMITED = 11  # GitHub takes no more requests, so the whole script stops


def _after(flag: str, command: Sequence[str]) -> str:
    return command[command.index(flag) + 1] if flag in command[:-1] else ""


def _target(command: Sequence[str]) -> Reference:
    if list(command[:3]) in (["gh", "issue", "comment"], ["gh", "issue", "close"]):
        number = "".join(command[3:4])
        if reference := parse_reference(f"{_after('--repo', command)}#{number}"):
            return reference
    raise InputError(
        f"post.sh cannot run {' '.join(command)}.", "Delete that line, or sweep again."
    )


def _why_done(entry: Entry, stamp: str, verb: str, comments: Sequence[str]) -> str:
    """Why the ledger alone rules the line out, or an empty string."""
    if stamp != entry.stamp:
        return (
            f"a later sweep changed its finding or its draft. See {entry.script or 'its post.sh'}"
        )
    is_told = entry.last_news(comments) == entry.news
    if verb == "comment":
        return "it has this comment already" if is_told else ""
    if entry.closed:
        return "it was closed already"
    return "" if is_told else "the comment that explains it has not been posted"


def _how_changed(entry: Entry, issue: Issue, reference: Reference) -> str:
    if not issue.reference or issue.reference.url.lower() != reference.url.lower():
        return "it has moved to another repository"
    if issue.is_locked:
        return "it has been locked"
    if (issue.state == "open") != entry.was_open:
        return f"it is {issue.state} now"
    if not entry.has_read(issue.texts[0], issue.texts[1:]):
        return "it has changed since the sweep read it. Sweep again"
    return ""


def _why_not(entry: Entry, stamp: str, verb: str, reference: Reference, settings: Settings) -> str:
    if reason := _why_done(entry, stamp, verb, ()):
        return reason
    if settings.github_api == OFF:
        return "gh may have posted it before, and GitHub access is off" if entry.begun else ""
    github = GitHub(settings)
    github.borrow_token()
    issue = github.issue(reference)
    entry.settle_begun(issue.texts[1:])
    return _why_done(entry, stamp, verb, issue.texts[1:]) or _how_changed(entry, issue, reference)


def _draft(command: Sequence[str]) -> str:
    path = Path(_after("--body-file", command))
    text = read_text(path)
    if not text.strip() or len(text) > COMMENT_LIMIT:
        limit = f"{COMMENT_LIMIT:,} characters"
        raise InputError(f"{path} is empty, or over GitHub's limit of {limit}.", "Edit it.")
    return text


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C waits, in gh too, so that what was posted is also recorded."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _gh(command: Sequence[str]) -> bool:
    """Whether it succeeded. It says itself why not."""
    try:
        return subprocess.run(command, start_new_session=True, timeout=120).returncode == 0
    except FileNotFoundError as error:
        raise InputError("gh is not installed.", "See https://cli.github.com.") from error
    except subprocess.TimeoutExpired as error:
        raise ToolError("gh did not end within 120 s.", "Run post.sh again.") from error


def _act(ledger: PostLedger, entry: Entry, url: str, command: Sequence[str], can_ask: bool) -> bool:
    comment = fingerprint(_draft(command)) if command[2] == "comment" else ""
    with _uninterrupted():
        if comment:
            entry.begun = comment, entry.news
            ledger.save(url, entry)
        succeeded = _gh(command)
        if succeeded and comment:
            entry.record_posted(comment, entry.news)
        elif succeeded:
            entry.closed = True
        elif not can_ask:  # then gh's word has to do
            entry.begun = None
        ledger.save(url, entry)
    return succeeded


def post_line(
    ledger: PostLedger, stamp: str, command: Sequence[str], settings: Settings, progress: Progress
) -> LineEnding:
    reference = _target(command)
    verb = command[2]
    can_ask = settings.github_api != OFF
    with ledger.held(reference.url) as entry:
        try:
            reason = _why_not(entry, stamp, verb, reference, settings)
        except RateLimitError as error:
            progress.warn(error)
            return LineEnding.LIMITED
        except RegtrackError as error:
            cause = f"No {verb} for {reference.url}, which could not be read again: {error}"
            raise ToolError(cause, error.tip) from error
        if reason:
            progress.say(f"No {verb} for {reference.url}: {reason}.")
            return LineEnding.LEFT
        if not can_ask:
            progress.say(f"GitHub access is off, so {reference.url} is not checked for changes.")
        if not _act(ledger, entry, reference.url, command, can_ask):
            raise ToolError(f"gh could not {verb} {reference.url}.", "Run post.sh again later.")
    return LineEnding.WROTE
