"""One repro: its script and its header."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from regtrack.support import resources
from regtrack.support.files import digest
from regtrack.tracker.model import script
from regtrack.tracker.model.header import Header
from regtrack.tracker.model.signatures import Signature

_TORCH_REQUIREMENT = re.compile(r"\s*torch\s*(?:\[.*?\])?\s*(?:$|(?=[<>=!~;@(])([^;@]*))", re.I)
_TORCH_TESTS = re.compile(
    r"\btesting\._internal\b(?!\.distributed\.fake_pg)|\btest_case\b|^def test\w*\(\s*self", re.M
)


@dataclass(frozen=True)
class Repro:
    """A script that shows a bug, with its header."""

    name: str
    path: Path
    source: str
    header: Header
    dependencies: tuple[str, ...]
    test: str = ""  # a pytest node inside the file, such as Class::test
    listed: bool = False  # found in a repro folder, so its name alone identifies it
    recalled: bool = False  # a stored revision, not the file as it is

    @property
    def origin(self) -> str:
        """What tells this repro from others of the same name."""
        return "" if self.listed else str(self.path)

    @property
    def argument(self) -> str:
        """How to name it on the command line, where a leading hyphen would make it a flag."""
        named = self.listed and not self.name.startswith("-")
        text = self.name if named else "::".join(filter(None, (str(self.path), self.test)))
        return f"{text}@{self.revision[:8]}" if self.recalled else text

    @property
    def is_bundled(self) -> bool:
        """Whether it is one of regtrack's own programs."""
        return self.path.is_relative_to(resources.REPROS)

    @property
    def one_off(self) -> bool:
        """A script that was only tried: outside the repro folders, with no title or issue."""
        return not (self.listed or self.header.title or self.header.issue)

    @cached_property
    def signature(self) -> Signature | None:
        """The header's, or else its symptom until one is learned."""
        header = self.header
        if header.signature:
            return header.signature.parsed()
        return Signature(header.symptom) if header.symptom else None

    @property
    def tree(self) -> ast.Module:
        return script.tree_of(self.source)

    @property
    def packages(self) -> tuple[str, ...]:
        """What must be installed beside the build's own torch."""
        named = {item for item in self.dependencies if not _TORCH_REQUIREMENT.match(item)}
        return tuple(sorted((named - {"numpy"}) | ({"pytest"} if self.test else set())))

    @property
    def helpful_packages(self) -> tuple[str, ...]:
        """What test files take for granted. These are installed where they can be had."""
        names = []
        if _TORCH_TESTS.search(self.source):
            names.append("expecttest")
        if re.search(r"^\s*(import|from) pytest\b", self.source, re.M):
            names.append("pytest")
        return tuple(names)

    @property
    def needs(self) -> tuple[str, ...]:
        """The header's needs, and any range on the torch dependency."""
        found = (_TORCH_REQUIREMENT.match(item) for item in self.dependencies)
        pins = [
            f"torch{pin}" for match in found if match and (pin := (match[1] or "").strip("() "))
        ]
        return (*self.header.needs, *pins)

    @cached_property
    def checks_nothing(self) -> bool:
        """Whether it would pass with its bug, unless that ends the process or an oracle looks."""
        header = self.header
        tree = self.tree
        if header.oracle or header.limits or self.test:
            return False
        if script.swallows(tree) or "suppress_errors" in self.source:
            return not script.can_fail(tree)
        named = self.signature and self.signature.type not in ("wrong-value", "slowdown")
        return not named and not script.can_fail(tree)

    @cached_property
    def revision(self) -> str:
        """A hash of what affects how it runs. Comments, spacing, titles and signatures do not."""
        header = self.header
        running = (header.env, header.ranks, header.timeout, sorted(header.devices), self.needs)
        checks = (sorted(set(header.oracle)), header.args, header.limits)
        return digest(script.fingerprint(self.source), self.test, self.packages, running, checks)
