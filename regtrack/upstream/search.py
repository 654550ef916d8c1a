"""GitHub's search for issues, from what a person types or pastes to a whole list."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.upstream.github import GitHub

_PAGE = 100
_MOST_PER_SEARCH = 1000  # GitHub gives no more, however many match
_TRIES = 3  # of a page for which GitHub ran out of time
Item = dict[str, Any]


def _of_url(url: str) -> str:
    """The query of a page of issues, of a label, or of a search."""
    parts = urlsplit(url)
    typed = parse_qs(parts.query).get("q", [""])[0]
    found = re.fullmatch(r"/([\w.-]+/[\w.-]+)/(?:issues|labels/(.+?))/?", parts.path)
    if parts.hostname not in ("github.com", "www.github.com") or not (found or typed):
        raise InputError(f"{url} is no search or label on GitHub.", "Give a query, or a folder.")
    if not found:
        return typed
    label = f'label:"{unquote(found[2])}"' if found[2] else ""
    return f"repo:{found[1]} {label} {typed or 'is:open'}"


def query_of(text: str) -> str:
    """It is about issues, and about PyTorch's unless it names another place."""
    query = _of_url(text.strip()) if "://" in text.split(" ")[0] else text
    if not re.search(r"(?<![\w-])(repo|org|user):", query):
        query += " repo:pytorch/pytorch"
    if not re.search(r"(?<![\w-])(is|type):issue\b", query):
        query += " is:issue"
    return " ".join(re.sub(r"(?<!\S)sort:\S+", "", query).split())


def _page(github: GitHub, query: str, number: int, progress: Progress) -> list[Item]:
    for _ in range(_TRIES):
        items, incomplete = github.search(query, number, _PAGE)
        if not incomplete:
            return items
    progress.say("warning: GitHub ran out of time for this search, so some issues may be missing.")
    return items


def search(github: GitHub, query: str, progress: Progress) -> Iterator[Item]:
    """Newest first. Beyond GitHub's cap it asks again for what is older than the last one."""
    seen: set[str] = set()
    older = ""
    while True:
        count_before = len(seen)
        listed = []
        for number in range(1, _MOST_PER_SEARCH // _PAGE + 1):
            items = _page(github, query + older, number, progress)
            listed += items
            for item in items:
                if (url := str(item.get("html_url"))) not in seen and "pull_request" not in item:
                    seen.add(url)
                    yield item
            if len(items) < _PAGE:
                return
        if len(seen) == count_before:
            progress.say(f"warning: GitHub lists no more than these {len(seen)} issues.")
            return
        older = f" created:<={listed[-1].get('created_at')}"
