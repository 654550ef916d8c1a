"""The base of a fix made from a diff: it patches only the very code that it was made for."""

from __future__ import annotations

import ast
import hashlib
import importlib
import os
from typing import Any

from ._grafts import graft_patches
from ._patch import Incompatible, NotNeeded, Patch


def meaningful(text: str) -> list[str]:
    """The lines, less comments, margins and blank ones."""
    lines = (line.partition("  # ")[0].strip() for line in text.split("\n"))
    return [line for line in lines if line and not line.startswith("#")]


def checksum(text: str) -> str:
    return hashlib.sha256("\n".join(meaningful(text)).encode()).hexdigest()[:16]


def _versions(path: str, names: list[str]) -> list[tuple[str, tuple[int, int]]]:
    """The text and lines of each statement that defines this name in the installed file."""
    if not os.path.exists(path):
        return []
    with open(path, encoding="utf-8") as file:
        source = file.read()
    found: list[Any] = [ast.parse(source)]
    for name in names:
        pending = [node for owner in found for node in owner.body]
        found = []
        for node in pending:  # it grows meanwhile
            targets = getattr(node, "targets", [getattr(node, "target", node)])
            if name in (getattr(target, "name", getattr(target, "id", None)) for target in targets):
                found.append(node)
            elif isinstance(node, (ast.If, ast.Try, ast.With)):
                pending += [*node.body, *getattr(node, "orelse", ())]
    spans = [
        (min(n.lineno for n in (node, *getattr(node, "decorator_list", ()))), node.end_lineno)
        for node in found
    ]
    return [
        ("\n".join(source.split("\n")[first - 1 : last]), (first, last)) for first, last in spans
    ]


def _has(edit: dict[str, Any], text: str) -> bool:
    """Whether this version has the change, whatever else has happened to it."""
    lines = set(meaningful(text))
    return lines.issuperset(edit["adds"]) and lines.isdisjoint(edit["removes"])


def edit_patches(edits: list[dict[str, Any]]) -> list[Patch]:
    """Raises NotNeeded where torch has the changes already, and Incompatible where it differs."""
    root = os.path.dirname(os.path.dirname(str(importlib.import_module("torch").__file__)))
    grafts = []
    had: list[str] = []
    unknown: list[str] = []
    for edit in edits:
        path = os.path.join(root, edit["file"])
        names = [*edit["owner"], edit["name"]]
        versions = _versions(path, names)
        lines = next((span for text, span in versions if checksum(text) == edit["was"]), None)
        if edit["was"] and lines is None:
            there = any(_has(edit, text) for text, _ in versions) if edit["text"] else not versions
            (had if there else unknown).append(".".join(names))
        elif edit["was"] or not versions:
            text = "\n".join(edit["text"])
            grafts.append(
                dict(
                    edit,
                    path=path,
                    new_file=not os.path.exists(path),
                    lines=lines or (0, -1),
                    text=text,
                )
            )
    if had and not unknown and not any(graft["was"] for graft in grafts):
        raise NotNeeded(f"{', '.join(had)} has the change already")
    if had or unknown:
        raise Incompatible(
            f"{', '.join(unknown or had)} is not the code that this fix was made for"
        )
    return graft_patches(grafts)
