"""Writes regtrack/documents.pyi, through which type checkers see the types of the results."""

import sys
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STUB = "regtrack/documents.pyi"


class StubHook(BuildHookInterface):
    """Runs for wheels and for editable installs."""

    def initialize(self, version: str, build_data: dict[str, list[str]]) -> None:
        sys.path.insert(0, self.root)
        from regtrack.typed_dicts import source

        Path(self.root, STUB).write_text(source())
        build_data["artifacts"].append(STUB)
