"""Writing new repro files."""

import re
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.text import require_utf8
from regtrack.tracker.catalog.header import write_header
from regtrack.tracker.model.header import Header

DEVICE_VALUE = (
    'os.environ.get("REGTRACK_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")'
)

_BODY = f'''\
"""Exits 0 when torch behaves, and raises when the bug shows."""

import os

import torch

device = {DEVICE_VALUE}


def function(x):
    return x[x > 0].sum()


x = torch.randn(8, device=device)
torch.testing.assert_close(torch.compile(function)(x), function(x))
'''


def create_file(path: Path, source: str) -> None:
    """Write a file that must not exist yet."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(source)
    except OSError as error:
        cause = "it exists already" if path.exists() else error.strerror
        raise InputError(f"Cannot write {path}: {cause}.", "Choose another name.") from error


def new_repro(name: str, folder: Path, title: str, tags: list[str]) -> Path:
    path = Path(name) if name.endswith(".py") else folder / f"{name}.py"
    if not re.fullmatch(r"[^\W_][\w.-]{0,100}", path.stem if name.endswith(".py") else name):
        tip = "Use letters, digits and underscores, or a path that ends in .py."
        raise InputError(f"{name!r} cannot be the name of a repro.", tip)
    require_utf8(f"{path.absolute()} {title} {tags}", "The name")
    header = Header(title=title or path.stem.replace("_", " "), tags=tuple(tags))
    create_file(path, write_header(header, ("torch",)) + _BODY)
    return path
