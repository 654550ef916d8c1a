"""GitHub's search for issues, from what a person types or pastes to a whole list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.support.text import counted
from regtrack.tracker.upstream.github import GitHub, Page, parse_reference

_PAGE = 100
_MOST_PER_SEARCH = 1000  # GitHub gives no more, however many match
_TRIES = 3  # of a page that GitHub left unfinished
_PYTORCH = "pytorch/pytorch"
_WORD = re.compile(r'[()]|(?:"[^"]*"|[^\s()"])+')  # what is in quotes belongs to its word
_NESTING = {"(": 1, ")": -1}
Item = dict[str, Any]


@dataclass(frozen=True)
class Query:
    """A search, and the places whose issues it is about."""

    text: str
    places: tuple[str, ...]  # such as `repo:pytorch/pytorch` or `org:pytorch`

    def covers(self, url: str) -> bool:
        reference = parse_reference(url)
        if reference is None:
            return False
        repository = reference.repository.lower()
        names = {place.partition(":")[2].lower() for place in self.places}
        return repository in names or repository.partition("/")[0] in names


def _of_url(url: str) -> tuple[str, str]:
    """The query of a page of issues, of a label, or of a search, and that page's repository."""
    parts = urlsplit(url)
    typed = parse_qs(parts.query).get("q", [""])[0]
    found = re.fullmatch(r"/([\w.-]+/[\w.-]+)/(?:issues|labels/(.+?))/?", parts.path)
    if parts.hostname not in ("github.com", "www.github.com") or not (found or typed):
        raise InputError(f"{url} is no search or label on GitHub.", "Give a query, or a folder.")
    if not found:
        return typed, _PYTORCH
    typed = typed or "is:open"
    if found[2]:
        typed = f'label:"{unquote(found[2])}" {_grouped(typed)}'
    return typed, found[1]


def _grouped(query: str) -> str:
    """The query as one term. AND binds tighter than OR, so what is added would miss a branch."""
    words = _WORD.findall(query)
    depths = list(accumulate(_NESTING.get(word, 0) for word in words))
    if query.count('"') % 2 or min(depths, default=0) < 0 or any(depths[-1:]):
        raise InputError(f"The search {query} has an unmatched bracket or quote.", "Correct it.")
    return f"({query})" if "OR" in map(str.upper, words) else query


def query_of(text: str) -> Query:
    """It is about issues, and about PyTorch's unless it names another place."""
    text = text.strip()
    typed, repository = _of_url(text) if "://" in text.split(" ")[0] else (text, _PYTORCH)
    typed = " ".join(re.sub(r"(?<!\S)sort:[\w+-]+", "", typed).split())
    words = _WORD.findall(typed)
    named = [word.replace('"', "") for word in words if re.match(r"(repo|org|user):.", word, re.I)]
    places = tuple(dict.fromkeys(named)) or (f"repo:{repository}",)
    query = _grouped(typed)
    has_branches = query != typed
    if has_branches or not named:
        query += " " + _grouped(" OR ".join(places))
    if has_branches or not {"is:issue", "type:issue"}.intersection(words):
        query += " is:issue"
    return Query(query.strip(), places)


def _page(github: GitHub, query: str, number: int) -> Page:
    """Asked for again while it is short, with all that any answer held."""
    items: dict[str, Item] = {}
    total = 0
    for _ in range(_TRIES):
        page = github.search(query, number, _PAGE)
        items |= {str(item.get("html_url")): item for item in page.items}
        total = max(total, page.total)
        incomplete = page.incomplete or len(items) < min(total - (number - 1) * _PAGE, _PAGE)
        if not incomplete:
            break
    newest_first = sorted(items.values(), key=lambda item: str(item.get("created_at")))[::-1]
    return Page(newest_first, total, incomplete)


def _all_items(github: GitHub, query: str, progress: Progress) -> Iterator[Item]:
    """Beyond GitHub's cap it asks again for what is older than the last one."""
    seen: set[str] = set()
    older = ""
    while True:
        count_before = len(seen)
        oldest = ""
        for number in range(1, _MOST_PER_SEARCH // _PAGE + 1):
            page = _page(github, query + older, number)
            if page.incomplete:
                progress.say("warning: GitHub left a page unfinished, so issues may be missing.")
            for item in page.items:
                oldest = str(item.get("created_at"))
                if (url := str(item.get("html_url"))) not in seen:
                    seen.add(url)
                    yield item
            if number * _PAGE >= page.total:
                return
        if len(seen) == count_before:
            progress.say(f"warning: GitHub lists no more than these {len(seen)} issues.")
            return
        older = f" created:<={oldest}"


def search(github: GitHub, query: Query, progress: Progress) -> Iterator[Item]:
    """The issues, newest first."""
    strays = 0
    for item in _all_items(github, query.text, progress):
        if not query.covers(str(item.get("html_url"))):
            strays += 1
        elif "pull_request" not in item:
            yield item
    if strays:
        places = ", ".join(query.places)
        progress.say(f"warning: Left out {counted(strays, 'result')} from outside {places}.")
