"""A sweep from start to end: list, import, the first pass, deeper steps, and the drafts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import msgspec

from regtrack.catalog.folders import Catalog
from regtrack.catalog.repro import load_repro
from regtrack.model.names import order
from regtrack.model.needs import needs_cuda
from regtrack.model.posting import Posting
from regtrack.model.repro import Repro
from regtrack.model.results.sweep import Finding, Sweep, Swept
from regtrack.report import sweep_views
from regtrack.status.duplicates import duplicates_of
from regtrack.status.loading import Filters, load_status
from regtrack.store.store import Store
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, RegtrackError
from regtrack.support.files import digest
from regtrack.support.outputs import Output, Outputs
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.support.text import counted
from regtrack.workflows.importing import Importer
from regtrack.workflows.sweep.backlog import Listed, list_backlog
from regtrack.workflows.sweep.deeper import Deeper, by_urgency
from regtrack.workflows.sweep.findings import conclude
from regtrack.workflows.sweep.first_pass import SHORT_SECONDS, Case, FirstPass
from regtrack.workflows.sweep.ledger import Ledger
from regtrack.workflows.sweep.outbox import KIND, Outbox

_LEAST_SECONDS = 60  # no deeper step is begun with less
_TRIAGE_SECONDS = 900  # the most that one issue gets
_SURE = 3  # the weight of clues to a duplicate; in a backlog, many bugs share a frame alone


@dataclass(frozen=True)
class Question:
    """What the user asked of a sweep."""

    query: str
    limit: int | None
    start: str | None
    end: str | None
    budget: float
    folder: Path
    yes: bool


class _Memory(msgspec.Struct):
    """What deeper steps gave, so that a later sweep neither repeats nor forgets them."""

    deepened: dict[str, Swept] = {}  # by a digest of what the first pass found
    unfinished: int = 0  # sweeps that have begun since the last one that ended

    @classmethod
    def read(cls, file: Output) -> "_Memory":
        with suppress(OSError, msgspec.MsgspecError):
            return msgspec.json.decode(file.path.read_bytes(), type=cls)
        return cls()

    def write(self, file: Output) -> None:
        file.write(msgspec.json.encode(self).decode())


def _key(case: Case) -> str:
    issue = case.issue
    repro = case.request.repro
    newest = max(case.trials, key=order)
    return digest(issue.source, repro.revision, issue.finding, issue.device, newest)


def _place_in_table(listed: Listed) -> tuple[int, bool]:
    return get_args(Finding).index(listed.issue.finding), not listed.issue.regressed


@dataclass(frozen=True)
class Sweeper:
    """Takes a backlog from its listing to its findings, drafts and tables."""

    settings: Settings
    importer: Importer
    first_pass: FirstPass
    deeper: Deeper
    store: Store
    outputs: Outputs
    posting: Posting
    progress: Progress

    def _import(self, question: Question, backlog: list[Listed]) -> list[tuple[Swept, Repro]]:
        """The issues that have a script."""
        folder = next(iter(self.settings.repros), question.folder / "repros")
        listed = {each.resolve() for each in self.settings.repros}
        runnable = []
        for issue, report in backlog:
            if report is None:
                continue
            try:
                path = self.importer.repro_of(report, folder, yes=question.yes)
                repro = load_repro(path, listed=path.resolve().parent in listed)
            except InputError as error:
                issue.finding = "not testable" if report.may_grow else "no script"
                issue.detail = " ".join(report.unread) if report.may_grow else str(error)
                continue
            issue.title = issue.title or repro.header.title
            issue.repro = repro.argument
            self.posting.add(repro)
            runnable.append((issue, repro))
        self.progress.say(f"{counted(len(backlog), 'issue')}, {len(runnable)} with a script")
        return runnable

    def _sort(
        self, question: Question, runnable: list[tuple[Swept, Repro]], budget: Budget
    ) -> list[Case]:
        """Give each issue its finding. A CUDA report that hides on the GPU is tried on the CPU."""
        cases = self.first_pass.cases(runnable)
        seconds = self.settings.timeout or SHORT_SECONDS
        span = self.first_pass.span(question.start, question.end, seconds)
        self.first_pass.run(cases, span)
        on_cpu = {
            case.issue.source: Case(case.issue, replace(case.request, device="cpu"))
            for case in cases
            if case.request.device != "cpu"
            and not (case.has_shown or needs_cuda(case.request.repro))
        }
        self.first_pass.run(list(on_cpu.values()), span)
        self.first_pass.retry_slow([*cases, *on_cpu.values()], span, budget)
        return [
            conclude([case, *filter(None, [on_cpu.get(case.issue.source)])], span.newest.label)
            for case in cases
        ]

    def _go_deeper(
        self, question: Question, cases: list[Case], file: Output, budget: Budget
    ) -> None:
        """Fixed issues first, since their closing comments need the release."""
        memory = _Memory.read(file)
        resumes = memory.unfinished > 1
        for case in cases:
            if known := memory.deepened.get(_key(case)):
                for name in ("regressed", "fixed_in", "closable", "untested", "triage"):
                    setattr(case.issue, name, getattr(known, name))
        wanted = [
            case
            for case in cases
            if _key(case) not in memory.deepened and (case.is_news or resumes)
        ]
        fixed = [case for case in wanted if case.issue.finding == "fixed"]
        live = by_urgency(case for case in wanted if case.issue.finding == "reproduces")
        for case in [*fixed, *live]:
            if budget.left < _LEAST_SECONDS:
                break
            try:
                if case in fixed:
                    self.deeper.place(case, question.start, question.end, budget.left)
                else:
                    seconds = min(budget.left, _TRIAGE_SECONDS)
                    folder = question.folder / "triage"
                    self.deeper.explain(case, question.start, question.end, seconds, folder)
            except RegtrackError as error:
                case.issue.untested.append(f"A deeper look failed: {error}")
                case.issue.closable = False
            memory.deepened[_key(case)] = case.issue
            memory.write(file)
        memory.unfinished = 0
        memory.write(file)

    def _find_duplicates(self, cases: Sequence[Case]) -> None:
        status = load_status(self.store, Catalog(self.settings.repros), Filters(scripts=True))
        sources = {case.request.repro.name: case.issue.source for case in cases}
        shown = [case for case in cases if case.has_shown]
        twins: dict[str, list[str]] = {}  # the very same script
        for case in shown:
            twins.setdefault(case.request.repro.revision, []).append(case.issue.source)
        for case in shown:
            revision = case.request.repro.revision
            alike = [
                sources.get(each.repro, each.repro)
                for each in duplicates_of(status, revision, _SURE)
            ]
            found = dict.fromkeys([*twins[revision], *alike])
            case.issue.duplicates = [source for source in found if source != case.issue.source]

    def _write(self, question: Question, backlog: list[Listed]) -> Sweep:
        folder = question.folder
        ledger = Ledger(self.settings.data / "posted")
        script = Outbox(folder, ledger, self.outputs, self.posting, self.progress).write(backlog)
        sweep = Sweep(query=question.query, folder=str(folder), issues=[i for i, _ in backlog])
        shown = self.posting.fit_result(sweep)
        for ending, view in sweep_views.VIEWS.items():
            file = self.outputs.near(folder / f"sweep.{ending}", KIND)
            file.write(view(shown))
            sweep.files.append(str(file.path))
        sweep.files.append(script)
        return sweep

    def sweep(self, question: Question) -> Sweep:
        budget = Budget(question.budget)
        backlog = list_backlog(question.query, question.limit, self.settings, self.progress)
        runnable = self._import(question, backlog)
        if runnable:
            file = self.outputs.near(question.folder / ".memory.json", "note")
            memory = _Memory.read(file)
            memory.unfinished += 1
            memory.write(file)
            cases = self._sort(question, runnable, budget)
            self._go_deeper(question, cases, file, budget)
            self._find_duplicates(cases)
        for issue, report in backlog:
            if report and report.may_grow:  # it may have a script that was never run
                issue.closable = False
        backlog.sort(key=_place_in_table)
        return self._write(question, backlog)
