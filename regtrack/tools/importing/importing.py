"""Write a report as a repro. One issue is one repro, whichever command brings it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.files import digest, write_whole
from regtrack.support.outputs import Output
from regtrack.support.progress import Progress
from regtrack.support.text import require_utf8
from regtrack.tools.importing.choice import Choice
from regtrack.tools.importing.draft import ReproDraft, make_draft
from regtrack.tools.importing.reports import Report, read_report
from regtrack.tools.importing.result import Imported
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.catalog.repro import load_repro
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

    def _write(self, draft: ReproDraft, file: Output, yes: bool) -> None:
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
        self._write(draft, self.bench.outputs.at(path, "repro"), yes)
        self._remember(report, path)
        return Imported(str(path), draft.notes.lines, run=None)

    def repro_of(self, report: Report, folder: Path, *, yes: bool) -> Path:
        """The repro that this report has already, or else a new one in the folder.

        When the report has come to hold another script, an unedited repro gets that as a revision.
        """
        record = self._record(report)
        text, _, name = (record.read_text() if record.is_file() else "").partition(" ")
        if not os.path.isfile(name):
            draft = make_draft(report, (), is_tried=True)
            file = self.bench.outputs.unused(folder / f"{draft.name}.py", "repro")
            self._write(draft, file, yes)
            self._remember(report, file.path)
            return file.path
        file = self.bench.outputs.at(Path(name), "repro")
        if (yes or text != digest(report.posts)) and file.is_free:
            self._update(make_draft(report, (), is_tried=True), file, yes)
            self._remember(report, file.path)
        return file.path

    def _update(self, draft: ReproDraft, file: Output, yes: bool) -> None:
        """Write it, unless the file has that code and all that it may have of its packages."""
        old = load_repro(file.path) if file.path.is_file() else None
        lacks_packages = old and yes and not set(draft.packages) <= set(old.dependencies)
        if old is None or lacks_packages or draft.code != without_header(old.source):
            self._write(draft, file, yes)

    def other_repro(self, report: Report, choice: Choice, first: Path, *, yes: bool) -> Path:
        """One more script of a report, beside the `first`."""
        numbers = [block.number for block in choice.blocks]
        path = first.with_name(f"{first.stem}_block_{numbers[-1]}.py")
        file = self.bench.outputs.at(path, "repro")
        if file.is_free:
            self._update(make_draft(report, numbers, is_tried=True), file, yes)
        return file.path


def import_issue(
    bench: Bench, source: str, output: str | None, blocks: Sequence[int], *, yes: bool, run: bool
) -> Imported:
    imported = Importer(bench, bench.progress).write_new(source, output, blocks, yes=yes)
    if run:
        imported.run = first_run(bench, os.path.abspath(imported.file), {})
    return imported
