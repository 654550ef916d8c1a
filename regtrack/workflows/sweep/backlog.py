"""The reports of a sweep: from a search of GitHub, or from a folder."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec

from regtrack.importing.draft import Report, read_report, report_of
from regtrack.model.results.sweep import Swept
from regtrack.support.errors import InputError, RegtrackError
from regtrack.support.files import digest, write_whole
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.upstream.github import GitHub, parse_reference
from regtrack.upstream.search import Item, query_of, search

_SAVED = (".md", ".markdown", ".txt", ".json", ".ipynb", ".py")
Listed = tuple[Swept, Report | RegtrackError]  # the error says why it could not be read


def _names(people: object, key: str) -> list[str]:
    listed = people if isinstance(people, list) else []
    return [str(each.get(key) if isinstance(each, dict) else each) for each in listed]


def _about(source: str, item: Item) -> Swept:
    return Swept(
        source=source,
        title=str(item.get("title") or ""),
        labels=_names(item.get("labels"), "name"),
        assignees=_names(item.get("assignees"), "login"),
        created=str(item.get("created_at") or item.get("createdAt") or ""),
        is_open=str(item.get("state")).lower() != "closed",
    )


def _saved(folder: Path, settings: Settings) -> Iterator[Listed]:
    files = (file for file in folder.iterdir() if file.suffix.lower() in _SAVED and file.is_file())
    for file in sorted(file for file in files if file.stem.lower() != "readme"):
        issue = Swept(source=str(file))
        try:
            report = read_report(str(file), settings)
        except InputError as error:
            yield issue, error
            continue
        with suppress(ValueError, RecursionError, AttributeError):
            issue = _about(str(file), json.loads(file.read_bytes()))
        yield issue, report


def _fetched(github: GitHub, item: Item, cache: Path) -> Report:
    """Its comments and attachments are fetched again only when the issue has changed."""
    reference = parse_reference(str(item.get("html_url")))
    if reference is None:
        raise InputError("GitHub listed an issue without an address.", "Sweep again later.")
    file = cache / digest(reference.url)
    stamp = digest(item.get("updated_at"), item.get("body"))
    with suppress(OSError, msgspec.MsgspecError):
        was, report = msgspec.json.decode(file.read_bytes(), type=tuple[str, Report])
        if was == stamp:
            return report
    report = report_of(github.listed_issue(item, reference), github)
    write_whole(file, msgspec.json.encode((stamp, report)))
    return report


def _searched(query: str, settings: Settings, progress: Progress) -> Iterator[Listed]:
    github = GitHub(settings)
    for item in search(github, query_of(query), progress):
        issue = _about(str(item.get("html_url")), item)
        try:
            yield issue, _fetched(github, item, settings.home / "issues")
        except RegtrackError as error:
            yield issue, error


def list_backlog(
    query: str, limit: int | None, settings: Settings, progress: Progress
) -> Iterator[Listed]:
    path = Path(os.path.expanduser(query))
    if os.path.isdir(path):
        return islice(_saved(path, settings), limit)
    if os.path.exists(path) or query.startswith(("/", "./", "../", "~")) or not query.strip():
        tip = "Give a search of GitHub, or a folder of saved reports. `triage` takes one report."
        raise InputError(f"{query!r} is not a folder.", tip)
    return islice(_searched(query, settings, progress), limit)
