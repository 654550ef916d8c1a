"""Revisions as database format 0001 worked them out, which did not record what a trial read."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path

from regtrack.catalog.header import without_header
from regtrack.catalog.repro import modules_named
from regtrack.model import script
from regtrack.model.repro import Repro
from regtrack.support.files import digest, file_digest

_IMPORT = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., \t]+))", re.M)
_READS = re.compile(
    r"\b(open|load\w*|read\w*|from_?file|genfromtxt|from_pretrained|exec|run_path|__import__"
    r"|import_module|subprocess|sys\.path|listdir|glob)\b"
)


def old_neighbours(source: str, path: Path, test: str) -> list[Path]:
    found = {file for file in [path.parent / "conftest.py"] if test and file.is_file()}
    pending = [source]
    while pending:
        for single, several in _IMPORT.findall(pending.pop()):
            for item in filter(str.strip, (single or several).split(",")):
                if (name := item.split()[0].partition(".")[0]) != "torch":
                    new = set(modules_named(path.parent, name)) - found - {path}
                    found |= new
                    pending += [file.read_text(errors="replace") for file in new]
    return sorted(found)


def old_revision(repro: Repro, neighbours: Sequence[Path]) -> str:
    header, code = repro.header, without_header(repro.source).strip("\n")
    running = (header.env, header.ranks, header.timeout, sorted(header.devices), repro.needs)
    return digest(code, repro.test, repro.packages, running, [*map(file_digest, neighbours)])


def self_contained(repro: Repro) -> bool:
    """Whether a trial of it cannot have depended on any other file of the user's."""
    modules = script.imported(repro.tree)
    beside = any(modules_named(repro.path.parent, name) for name in modules)
    foreign = modules - sys.stdlib_module_names - {"torch", "numpy", "sympy", "triton"}
    return not (beside or foreign or repro.test or _READS.search(without_header(repro.source)))
