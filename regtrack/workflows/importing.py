"""`regtrack import`: write a report as a repro."""

from collections.abc import Sequence
from pathlib import Path

from regtrack.catalog.template import create_file
from regtrack.importing.draft import Report, make_draft
from regtrack.support.progress import Progress
from regtrack.support.text import require_utf8


def write_repro(
    report: Report,
    output: Path,
    is_folder: bool,
    blocks: Sequence[int],
    yes: bool,
    progress: Progress,
) -> tuple[Path, list[str]]:
    """Returns the file, and what the user should know of it."""
    draft = make_draft(report, blocks)
    path = output / f"{draft.name}.py" if is_folder else output
    require_utf8(str(path.absolute()), "The file name")
    packages, names = draft.packages, ", ".join(draft.packages)
    if packages and not (yes or progress.ask(f"It imports {names}. Install them when it runs?")):
        draft.notes.append(
            f"warning: It imports {names}. Add them to its dependencies, or import with --yes."
        )
        packages = []
    create_file(path, draft.source(packages))
    for line in draft.notes:
        progress.say(line)
    return path, draft.notes
