"""`regtrack import`: write a report as a repro."""

import os
from collections.abc import Sequence
from pathlib import Path

from regtrack.importing.draft import WARNING, Report, make_draft
from regtrack.support.errors import InputError
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.support.text import require_utf8


def write_repro(
    report: Report,
    output: Path,
    is_folder: bool,
    blocks: Sequence[int],
    yes: bool,
    outputs: Outputs,
    progress: Progress,
) -> tuple[Path, list[str]]:
    """Returns the file, and what the user should know of it."""
    draft = make_draft(report, blocks)
    path = output / f"{draft.name}.py" if is_folder else output
    require_utf8(str(path.absolute()), "The file name")
    packages, names = draft.packages, ", ".join(draft.packages)
    if packages and not (yes or progress.ask(f"It imports {names}. Install them when it runs?")):
        draft.notes.append(
            f"{WARNING}It imports {names}. Add them to its dependencies, or import with --yes."
        )
        packages = []
    if os.path.lexists(path):  # it has a history, so even an unchanged one stays
        raise InputError(f"Cannot write {path}: it exists already.", "Choose another name.")
    outputs.at(path, "repro").write(draft.source(packages))
    for line in draft.notes:
        progress.say(line)
    return path, draft.notes
