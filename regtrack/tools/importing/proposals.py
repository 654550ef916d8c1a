"""What else to try with a script that has not shown its bug. Each is a copy of it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from regtrack.support.outputs import Outputs
from regtrack.tools.importing import reruns
from regtrack.tools.importing.rewriting import after_preamble
from regtrack.tracker.catalog.header import without_header, write_header
from regtrack.tracker.catalog.repro import neighbours
from regtrack.tracker.model.repro import Repro

_MOST_SETTINGS = 3
_SETTING = re.compile(
    r"\b(?:torch\.)?_?(dynamo|inductor|functorch)\.config\.([a-z][\w.]{0,80})`? ?(?:=|to) ?`?"
    r"(True|False|None|\d{1,9})\b"
)


class Proposal(NamedTuple):
    """A changed script. `how` completes "It was run ..."."""

    how: str
    suffix: str  # for its file's name
    code: str

    def written(self, repro: Repro, folder: Path, outputs: Outputs) -> Path:
        """Without a title or an issue, so that it stays out of the tables."""
        header = msgspec.structs.replace(
            repro.header, title="", issue="", affected={}, fails_otherwise={}
        )
        file = outputs.near(folder / f"{repro.path.stem}_{self.suffix}.py", "repro")
        file.write(write_header(header, repro.dependencies) + self.code)
        return file.path


def _with_settings(code: str, posts: Sequence[str]) -> Iterator[Proposal]:
    """Each by itself, since a thread names the settings that avoid a bug too."""
    named = dict.fromkeys(found for post in posts for found in _SETTING.findall(post))
    lacking = [each for each in named if not re.search(rf"\b{re.escape(each[1])}\b", code)]
    for number, (module, name, value) in enumerate(lacking[:_MOST_SETTINGS], 1):
        statement = f"torch._{module}.config.{name} = {value}"
        setting = f"import torch._{module}.config\n\n{statement}\n"
        how = f"with {statement}, which the report names"
        yield Proposal(how, f"setting_{number}", after_preamble(code, setting))


def proposals(repro: Repro, posts: Sequence[str]) -> Iterator[Proposal]:
    """`posts` are those of its report, if it has one."""
    code = without_header(repro.source)
    if repro.test or neighbours(repro):  # a copy would not find them
        return
    yield from _with_settings(code, posts)
    if "compile" in code and not (repro.header.ranks or reruns.runs_twice(code)):
        yield Proposal(
            "a second time on the same compile cache", "second_run", reruns.as_second_run(code)
        )
