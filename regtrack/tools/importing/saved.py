"""Reports that were saved as JSON: a reply of GitHub's API or of `gh`, or a Jupyter notebook."""

import json
import re
from collections.abc import Iterator
from typing import Any

from regtrack.support.errors import InputError
from regtrack.tracker.upstream.github import Issue, issue_from, parse_reference

_NOT_SPACE = re.compile(r"\S")


def _notebook(cells: list[Any]) -> str:
    """Its prose, then its code as one block, then the errors that it shows."""
    prose = []
    code = []
    errors = []
    for cell in (cell for cell in cells if isinstance(cell, dict)):
        source = cell.get("source") or ""
        text = "".join(map(str, source)) if isinstance(source, list) else str(source)
        if cell.get("cell_type") == "code":
            code.append(text)
        else:
            prose.append(text)
        outputs = cell.get("outputs")
        if not isinstance(outputs, list):
            continue
        for output in outputs:
            if isinstance(output, dict) and "ename" in output:
                errors.append(f"````\n{output['ename']}: {output.get('evalue')}\n````")
    return "\n\n".join([*prose, "````python\n" + "\n".join(code) + "\n````", *errors])


def _values(text: str) -> list[Any]:
    """The JSON values of a text, which has several where `gh api --paginate` wrote it."""
    decoder = json.JSONDecoder()
    values = []
    place = 0
    while found := _NOT_SPACE.search(text, place):
        value, place = decoder.raw_decode(text, found.start())
        values.append(value)
    return values


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """The issues and comments in a list, in a list of pages, or in a page of a search."""
    if isinstance(value, dict) and isinstance(value.get("items"), list):
        value = value["items"]
    if isinstance(value, list):
        for item in value:
            yield from _objects(item)
    elif isinstance(value, dict):
        yield value


def _issue(first: dict[str, Any], replies: list[dict[str, Any]]) -> Issue:
    if isinstance(first.get("cells"), list):
        return issue_from({"body": _notebook(first["cells"])}, None, [])
    if "body" not in first:
        tip = "Save it again, as with: gh issue list --json url,title,body,comments,author,labels"
        raise InputError("An issue was saved without its body.", tip)
    comments = first.get("comments")
    reference = parse_reference(str(first.get("html_url") or first.get("url")))
    listed = comments if isinstance(comments, list) else []
    return issue_from(first, reference, [*listed, *replies])


def read_saved(text: str) -> list[Issue]:
    """Empty when the text is no such JSON."""
    try:
        objects = [*_objects(_values(text))]
    except (ValueError, RecursionError):
        return []
    if not objects or not objects[0].keys() & {"body", "cells", "number"}:
        return []
    # An issue has a title or a number. What follows it without either is a comment on it.
    threads: list[list[dict[str, Any]]] = []
    for each in objects:
        if not threads or each.keys() & {"title", "number"}:
            threads.append([])
        threads[-1].append(each)
    if len(threads) > 1:  # a page of GitHub's API lists pull requests too
        threads = [thread for thread in threads if "pull_request" not in thread[0]]
    return [_issue(first, replies) for first, *replies in threads]
