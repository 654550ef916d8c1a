"""A sweep from start to end: list, import, the first pass, deeper steps, and the drafts."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, ScriptElsewhereError
from regtrack.support.progress import Progress
from regtrack.support.text import counted
from regtrack.tools.importing.errors import quoted_error
from regtrack.tools.importing.importing import Importer
from regtrack.tools.importing.reports import Report
from regtrack.tools.importing.thread import pointers
from regtrack.tools.sweep import elsewhere
from regtrack.tools.sweep import view as sweep_views
from regtrack.tools.sweep.backlog import ListedIssue, list_backlog
from regtrack.tools.sweep.case import Case
from regtrack.tools.sweep.deeper import go_deeper
from regtrack.tools.sweep.drafts import why_read_first
from regtrack.tools.sweep.first_pass import FirstPass
from regtrack.tools.sweep.further import Further
from regtrack.tools.sweep.ledger import PostLedger
from regtrack.tools.sweep.options import SweepOptions
from regtrack.tools.sweep.outbox import KIND, Outbox
from regtrack.tools.sweep.pointers import check_pointers
from regtrack.tools.sweep.result import Finding, Sweep, Swept
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.status.duplicates import LIKELY, Duplicates
from regtrack.tracker.status.loading import Filters, load_status


def _place_in_table(listed: ListedIssue) -> tuple[int, bool]:
    return get_args(Finding).index(listed.issue.finding), not listed.issue.regressed


def _without_script(report: Report, error: InputError) -> tuple[Finding, str]:
    """The finding and its detail. Nobody is asked for a script that their report points to."""
    if report.may_grow:
        return "not testable", " ".join(report.unread)
    if isinstance(error, ScriptElsewhereError):
        return "not testable", f"{error} {error.tip}"
    return "no script", str(error)


def _import(
    bench: Bench, backlog: list[ListedIssue], output: Path, *, yes: bool
) -> list[tuple[Swept, Repro]]:
    """The issues that have a script."""
    folder = next(iter(bench.settings.repros), output / "repros")
    importer = Importer(bench, Progress())
    listed = {each.resolve() for each in bench.settings.repros}
    runnable = []
    for issue, report in backlog:
        if report is None:
            continue
        issue.stamp = elsewhere.stamp_of(report)
        issue.pointers = pointers(report)
        issue.reported_error = quoted_error(report.posts[0])
        try:
            path = importer.repro_of(report, folder, yes=yes)
            repro = load_repro(path, listed=path.resolve().parent in listed)
        except InputError as error:
            issue.finding, issue.detail = _without_script(report, error)
            continue
        issue.title = issue.title or repro.header.title
        issue.repro = repro.argument
        issue.reported_version = repro.header.reported.torch if repro.header.reported else ""
        bench.posting.add(repro)
        runnable.append((issue, repro))
    bench.progress.say(f"{counted(len(backlog), 'issue')}, {len(runnable)} with a script")
    return runnable


def _find_duplicates(bench: Bench, cases: Sequence[Case]) -> None:
    shown = [case for case in cases if case.failing]
    if not shown:
        return
    status = load_status(bench.store, Catalog(bench.settings.repros), Filters(scripts=True))
    duplicates = Duplicates(status)
    everyone = (each for case in cases for each in (case, *case.others))
    sources = {case.request.repro.name: case.issue.source for case in everyone}
    for case in shown:
        found = duplicates.of(case.request.repro, LIKELY)
        others = dict.fromkeys(sources.get(each.repro, each.repro) for each in found)
        case.issue.duplicates = [each for each in others if each != case.issue.source]


def _write(bench: Bench, query: str, backlog: list[ListedIssue], folder: Path) -> Sweep:
    ledger = PostLedger(bench.settings.data / "posted")
    script = Outbox(folder, ledger, bench.outputs, bench.posting, bench.progress).write(backlog)
    sweep = Sweep(query=query, folder=str(folder), issues=[i for i, _ in backlog])
    shown = bench.posting.fit_result(sweep)
    for ending, view in sweep_views.VIEWS.items():
        file = bench.outputs.near(folder / f"sweep.{ending}", KIND)
        file.write(view(shown))
        sweep.files.append(str(file.path))
    sweep.files.append(script)
    sweep.elsewhere = elsewhere.send(backlog, folder, bench.outputs)
    return sweep


def sweep(bench: Bench, query: str, options: SweepOptions) -> Sweep:
    budget = Budget(options["budget"])
    folder = Path(options["output"] or "sweep")
    from_elsewhere = elsewhere.brought_back(folder)
    backlog = list_backlog(query, options["limit"], bench.settings, bench.progress)
    if runnable := _import(bench, backlog, folder, yes=options["yes"]):
        first_pass = FirstPass(bench, [repro for _, repro in runnable], options)
        cases = [first_pass.case(*each) for each in runnable]
        bench.progress.say(first_pass.plan(cases))
        reports = {issue.source: report for issue, report in backlog if report}
        further = Further(bench, first_pass, reports, folder / "tried", options["yes"])
        cases = further.run(first_pass.run(cases, budget), budget)
        for case in cases:
            case.conclude()
        go_deeper(bench, cases, options, budget)
        _find_duplicates(bench, cases)
        beyond = bench.resolver.beyond_newest()
        for case in cases:
            case.issue.untested += beyond
    elsewhere.take_in(backlog, from_elsewhere)
    check_pointers([issue for issue, _ in backlog], bench.checkout)
    for issue, _ in backlog:
        issue.read_first = why_read_first(issue)
    backlog.sort(key=_place_in_table)
    return _write(bench, query, backlog, folder)
