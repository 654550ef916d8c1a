"""Before a sweep gives up on an issue or calls it fixed: its other scripts, and other ways."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError
from regtrack.support.progress import Progress
from regtrack.tools.importing.blocks import find_blocks
from regtrack.tools.importing.choice import choose
from regtrack.tools.importing.draft import MOST_SCRIPTS, other_scripts
from regtrack.tools.importing.importing import Importer
from regtrack.tools.importing.proposals import proposals
from regtrack.tools.importing.reports import Report
from regtrack.tools.importing.thread import is_offered_as_working, script_name
from regtrack.tools.sweep.case import Case
from regtrack.tools.sweep.first_pass import FirstPass
from regtrack.tools.sweep.result import Finding
from regtrack.tracker.bench.bench import Bench


def _speaker(first: Case) -> Case:
    """The case with most to say for an issue. A changed copy counts only if it shows the bug."""
    cases = [first, *(other for other in first.others if other.failing or not other.how)]
    speaker = min(cases, key=lambda case: get_args(Finding).index(case.finding))
    everyone = [first, *first.others]
    first.others = []
    is_copy = bool(speaker.how)  # it stands in for the script that it is a copy of
    speaker.others = [
        each
        for each in everyone
        if each is not speaker and not (is_copy and (each is first or each.how))
    ]
    speaker.has_untried_scripts = first.has_untried_scripts
    return speaker


@dataclass(frozen=True)
class Further:
    """`reports` are by each issue's source. Changed copies are written to `folder`."""

    bench: Bench
    first_pass: FirstPass
    reports: Mapping[str, Report]
    folder: Path
    yes: bool

    def _case(self, first: Case, path: Path) -> Case:
        repro = self.bench.catalog.find(str(path))
        self.bench.posting.add(repro)
        return self.first_pass.case(first.issue, repro)

    def _scripts(self, first: Case) -> Iterator[Case]:
        report = self.reports[first.issue.source]
        choices = other_scripts(report)
        first.has_untried_scripts = report.may_grow or len(choices) > MOST_SCRIPTS
        if choices and (taken := choose(find_blocks(report.posts), (), report.linked)):
            first.name = script_name(report, taken)
            first.is_offered_as_working = is_offered_as_working(report, taken)
        importer = Importer(self.bench, Progress())
        for choice in choices[:MOST_SCRIPTS]:
            try:
                path = importer.other_repro(report, choice, first.request.repro.path, yes=self.yes)
                case = self._case(first, path)
            except InputError:
                first.has_untried_scripts = True
                continue
            case.name = script_name(report, choice)
            case.is_offered_as_working = is_offered_as_working(report, choice)
            yield case

    def _copies(self, first: Case) -> Iterator[Case]:
        repro = first.request.repro
        for proposal in proposals(repro, self.reports[first.issue.source].posts):
            case = self._case(first, proposal.written(repro, self.folder, self.bench.outputs))
            case.how = proposal.how
            yield case

    def _add(self, firsts: Sequence[Case], more: Sequence[Case], budget: Budget) -> None:
        by_source = {first.issue.source: first for first in firsts}
        for case in self.first_pass.run(more, budget):
            by_source[case.issue.source].others.append(case)

    def run(self, firsts: Sequence[Case], budget: Budget) -> list[Case]:
        """The case that speaks for each issue. One that reproduces at once costs nothing here."""
        unsettled = [first for first in firsts if first.finding != "reproduces"]
        self._add(firsts, [case for first in unsettled for case in self._scripts(first)], budget)
        hidden = [
            first
            for first in unsettled
            if first.finding == "not reproduced" and not any(each.failing for each in first.others)
        ]
        self._add(firsts, [case for first in hidden for case in self._copies(first)], budget)
        return [*map(_speaker, firsts)]
