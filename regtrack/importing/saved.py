"""Reports that were saved as JSON: a reply of GitHub's API or of `gh`, or a Jupyter notebook."""

import json
from typing import Any

from regtrack.upstream.github import Issue, issue_from, parse_reference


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


def read_saved(text: str) -> Issue | None:
    """None when the text is no such JSON."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return None
    # A list is an issue followed by its comments, or a page of comments.
    first, *rest = data if isinstance(data, list) and data else [data]
    if not isinstance(first, dict):
        return None
    if isinstance(first.get("cells"), list):
        return issue_from({"body": _notebook(first["cells"])}, None, [])
    if "body" not in first:
        return None
    comments = first.get("comments")
    reference = parse_reference(str(first.get("html_url") or first.get("url")))
    return issue_from(first, reference, [*(comments if isinstance(comments, list) else []), *rest])
