"""Reading a repro from its file, and finding the files beside it."""

import re
from pathlib import Path

from regtrack.support.text import read_text, require_utf8
from regtrack.tracker.catalog.header import read_header
from regtrack.tracker.model import script
from regtrack.tracker.model.repro import Repro
from regtrack.worker.observe.reads import is_unreviewed


def repro_from(source: str, path: Path, test: str = "", *, listed: bool = False) -> Repro:
    header, dependencies = read_header(source, str(path))
    name = f"{path.stem}::{test}" if test else path.stem
    return Repro(name, path.resolve(), source, header, dependencies, test, listed and not test)


def load_repro(path: Path, test: str = "", *, listed: bool = False) -> Repro:
    require_utf8(f"{path.resolve()}{test}", "The file name")
    return repro_from(read_text(path), path, test, listed=listed)


def modules_named(folder: Path, name: str) -> list[Path]:
    package = folder / name
    files = package.rglob("*.py") if package.is_dir() else [folder / f"{name}.py"]
    return [file for file in files if file.is_file()]


def neighbours(repro: Repro) -> list[Path]:
    """The files beside it that reviewed code imports or names. Unreviewed code asks for none."""
    folder = repro.path.parent
    found = {path for path in [folder / "conftest.py"] if repro.test and path.is_file()}
    pending = [repro.tree] if repro.header.reviewed else []
    while pending:
        tree = pending.pop()
        named = (t for t in script.strings(tree) if re.fullmatch(r"\w[\w./-]{0,99}", t, re.A))
        new = {folder / text for text in named if (folder / text).is_file()}
        for name in script.imported(tree) - {"torch"}:
            new.update(modules_named(folder, name[:200]))
        for file in new - found - {repro.path}:
            found.add(file)
            if file.suffix == ".py" and not is_unreviewed(str(file)):
                pending += filter(None, [script.parse(file.read_text(errors="replace"))])
    return sorted(found)
