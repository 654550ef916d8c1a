"""One repro, loaded from its file."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from regtrack.catalog.header import Header, header_span, read_header
from regtrack.model.signatures import Signature
from regtrack.support.files import digest, file_digest
from regtrack.support.text import read_text

_IMPORT = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., \t]+))", re.M)
_TORCH_REQUIREMENT = re.compile(r"\s*torch\s*(?:\[.*?\])?\s*(?:$|(?=[<>=!~;@(])([^;@]*))", re.I)


@dataclass(frozen=True)
class Repro:
    name: str
    path: Path
    source: str
    header: Header
    dependencies: tuple[str, ...]
    test: str = ""  # a pytest node inside the file, such as Class::test
    listed: bool = False  # found in a repro folder, so its name alone identifies it

    @property
    def origin(self) -> str:
        """What tells this repro from others of the same name."""
        return "" if self.listed else str(self.path)

    @property
    def argument(self) -> str:
        """How to name it on the command line."""
        return self.name if self.listed else "::".join(filter(None, (str(self.path), self.test)))

    @cached_property
    def signature(self) -> Signature | None:
        return self.header.signature.parsed() if self.header.signature else None

    @property
    def packages(self) -> tuple[str, ...]:
        """What must be installed beside the build's own torch."""
        named = {item for item in self.dependencies if not _TORCH_REQUIREMENT.match(item)}
        return tuple(sorted((named - {"numpy"}) | ({"pytest"} if self.test else set())))

    @property
    def needs(self) -> tuple[str, ...]:
        """The header's needs, and any range on the torch dependency."""
        found = (_TORCH_REQUIREMENT.match(item) for item in self.dependencies)
        pins = [
            f"torch{pin}" for match in found if match and (pin := (match[1] or "").strip("() "))
        ]
        return (*self.header.needs, *pins)

    @cached_property
    def neighbours(self) -> tuple[Path, ...]:
        """The modules beside the script that it imports, directly or through each other."""
        folder = self.path.parent
        found = {path for path in [folder / "conftest.py"] if self.test and path.is_file()}
        pending = [self.source]
        while pending:
            for single, several in _IMPORT.findall(pending.pop()):
                for item in filter(str.strip, (single or several).split(",")):
                    name = item.split()[0].partition(".")[0]
                    if name == "torch":
                        continue
                    package = folder / name
                    files = package.rglob("*.py") if package.is_dir() else [folder / f"{name}.py"]
                    new = {file for file in files if file.is_file()} - found - {self.path}
                    found |= new
                    pending += [file.read_text(errors="replace") for file in new]
        return tuple(sorted(found))

    @cached_property
    def revision(self) -> str:
        """A hash of what affects how it runs. Titles, tags and signatures do not."""
        lines = self.source.split("\n")
        span = header_span(lines, self.name)
        code = "\n".join(lines[: span.start] + lines[span.stop :]).strip("\n")
        header = self.header
        running = (header.env, header.ranks, header.timeout, sorted(header.devices), self.needs)
        return digest(code, self.test, self.packages, running, [*map(file_digest, self.neighbours)])


def load_repro(path: Path, test: str = "", *, listed: bool = False) -> Repro:
    source = read_text(path)
    header, dependencies = read_header(source, str(path))
    name = f"{path.stem}::{test}" if test else path.stem
    return Repro(name, path.resolve(), source, header, dependencies, test, listed and not test)
