"""Write a report as a repro. One issue is one repro, whichever command brings it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.files import digest, write_whole
from regtrack.support.outputs import Output
from regtrack.support.progress import Progress
from regtrack.support.text import read_text, require_utf8
from regtrack.tools.importing.draft import Draft, make_draft
from regtrack.tools.importing.reports import Report, read_report
from regtrack.tools.importing.result import Imported
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.run.run import first_run


@dataclass(frozen=True)
class Importer:
    """Writes repros, and remembers for this database where each report went."""

    bench: Bench
    progress: Progress  # a sweep's is silent, since notes on every issue would bury the rest

    def _record(self, report: Report) -> Path:
        origin = report.url or report.file or report.posts
        return (
            self.bench.settings.data
            / "imported"
            / digest(str(self.bench.settings.db.resolve()), origin)
        )

    def _write(self, report: Report, draft: Draft, file: Output, yes: bool) -> None:
        """With `yes`, the packages that the script imports are accepted unasked."""
        packages = draft.packages
        names = ", ".join(draft.packages)
        question = f"It imports {names}. Install them when it runs?"
        if packages and not (yes or self.progress.ask(question)):
            draft.notes.warn(
                f"It imports {names}. Add them to its dependencies, or import with --yes."
            )
            packages = []
        require_utf8(str(file.path.absolute()), "The file name")
        file.write(draft.source(packages))
        self.bench.catalog.refresh()
        self._remember(report, file.path)
        for line in draft.notes.lines:
            self.progress.say(line)

    def _remember(self, report: Report, path: Path) -> None:
        write_whole(self._record(report), f"{digest(report.posts)} {path.resolve()}".encode())

    def write_new(
        self, source: str, output: str | None, blocks: Sequence[int], *, yes: bool
    ) -> Imported:
        """`output` is a file or a folder. By default it is the first repro folder, or here."""
        target = Path(output) if output else next(iter(self.bench.settings.repros), Path())
        report = read_report(source, self.bench.settings)
        draft = make_draft(report, blocks)
        path = target if output and not target.is_dir() else target / f"{draft.name}.py"
        if os.path.lexists(path):  # it has a history, so even an unchanged one stays
            raise InputError(f"Cannot write {path}: it exists already.", "Choose another name.")
        self._write(report, draft, self.bench.outputs.at(path, "repro"), yes)
        return Imported(str(path), draft.notes.lines, run=None)

    def repro_of(self, report: Report, folder: Path, *, yes: bool) -> Path:
        """The repro that this report has already, or else a new one in the folder.

        When the report has come to hold another script, an unedited repro gets that as a revision.
        """
        record = self._record(report)
        text, _, name = (record.read_text() if record.is_file() else "").partition(" ")
        if not os.path.isfile(name):
            draft = make_draft(report, ())
            file = self.bench.outputs.unused(folder / f"{draft.name}.py", "repro")
            self._write(report, draft, file, yes)
            return file.path
        file = self.bench.outputs.at(Path(name), "repro")
        if text != digest(report.posts) and file.is_free:
            draft = make_draft(report, ())
            if draft.code != without_header(read_text(file.path)):
                self._write(report, draft, file, yes)
            self._remember(report, file.path)
        return file.path


def import_issue(
    bench: Bench, source: str, output: str | None, blocks: Sequence[int], *, yes: bool, run: bool
) -> Imported:
    imported = Importer(bench, bench.progress).write_new(source, output, blocks, yes=yes)
    if run:
        imported.run = first_run(bench, os.path.abspath(imported.file), {})
    return imported
