"""Write a report as a repro. One issue is one repro, whichever command brings it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regtrack.catalog.folders import Catalog
from regtrack.catalog.header import without_header
from regtrack.importing.draft import WARNING, Draft, make_draft
from regtrack.importing.reports import Report, read_report
from regtrack.model.results.catalog import Imported
from regtrack.support.errors import InputError
from regtrack.support.files import digest, write_whole
from regtrack.support.outputs import Output, Outputs
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.support.text import read_text, require_utf8


@dataclass(frozen=True)
class Importer:
    """Writes repros, and remembers for this database where each report went."""

    settings: Settings
    catalog: Catalog
    outputs: Outputs
    progress: Progress

    def read(self, source: str) -> Report:
        return read_report(source, self.settings)

    def _record(self, report: Report) -> Path:
        origin = report.url or report.file or report.posts
        return self.settings.data / "imported" / digest(str(self.settings.db.resolve()), origin)

    def _write(self, report: Report, draft: Draft, file: Output, yes: bool) -> None:
        """With `yes`, the packages that the script imports are accepted unasked."""
        packages = draft.packages
        names = ", ".join(draft.packages)
        question = f"It imports {names}. Install them when it runs?"
        if packages and not (yes or self.progress.ask(question)):
            draft.notes.append(
                f"{WARNING}It imports {names}. Add them to its dependencies, or import with --yes."
            )
            packages = []
        require_utf8(str(file.path.absolute()), "The file name")
        file.write(draft.source(packages))
        self.catalog.refresh()
        self._remember(report, file.path)
        for line in draft.notes:
            self.progress.say(line)

    def _remember(self, report: Report, path: Path) -> None:
        write_whole(self._record(report), f"{digest(report.posts)} {path.resolve()}".encode())

    def write_new(
        self, source: str, output: str | None, blocks: Sequence[int], *, yes: bool
    ) -> Imported:
        """`output` is a file or a folder. By default it is the first repro folder, or here."""
        target = Path(output) if output else next(iter(self.settings.repros), Path())
        report = self.read(source)
        draft = make_draft(report, blocks)
        path = target if output and not target.is_dir() else target / f"{draft.name}.py"
        if os.path.lexists(path):  # it has a history, so even an unchanged one stays
            raise InputError(f"Cannot write {path}: it exists already.", "Choose another name.")
        self._write(report, draft, self.outputs.at(path, "repro"), yes)
        return Imported(str(path), draft.notes, run=None)

    def repro_of(self, report: Report, folder: Path, *, yes: bool) -> Path:
        """The repro that this report has already, or else a new one in the folder.

        When the report has come to hold another script, an unedited repro gets that as a revision.
        """
        record = self._record(report)
        text, _, name = (record.read_text() if record.is_file() else "").partition(" ")
        if not os.path.isfile(name):
            draft = make_draft(report, ())
            file = self.outputs.unused(folder / f"{draft.name}.py", "repro")
            self._write(report, draft, file, yes)
            return file.path
        file = self.outputs.at(Path(name), "repro")
        if text != digest(report.posts) and file.is_free:
            draft = make_draft(report, ())
            if draft.code != without_header(read_text(file.path)):
                self._write(report, draft, file, yes)
            self._remember(report, file.path)
        return file.path
