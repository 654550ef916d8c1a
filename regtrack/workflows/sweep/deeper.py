"""What a sweep does with the time that its first pass leaves."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from regtrack.model.results.bisection import Transition
from regtrack.model.results.sweep import Swept
from regtrack.workflows.bisect import Bisector, SearchFlags
from regtrack.workflows.sweep.first_pass import Case
from regtrack.workflows.triage.triage import TriageFlags, Triager


@dataclass(frozen=True)
class Deeper:
    """Bisects and triages single issues, within the sweep's range of builds."""

    bisector: Bisector
    triager: Triager

    def place(self, case: Case, start: str | None, end: str | None, seconds: float) -> None:
        """Find the build that fixed it."""
        flags = SearchFlags(start=start, end=end, budget=seconds)
        found = self.bisector.transitions(
            case.request.repro, flags, {"device": case.request.device}
        )
        _take_history(case.issue, found.transitions)

    def explain(
        self, case: Case, start: str | None, end: str | None, seconds: float, folder: Path
    ) -> None:
        repro = case.request.repro
        flags = TriageFlags(start=start, end=end, budget=seconds, output=str(folder / repro.name))
        found = self.triager.triage(repro.argument, flags, {"device": case.request.device})
        _take_history(case.issue, found.transitions)
        case.issue.triage = next((f for f in found.files if Path(f).suffix == ".md"), "")


def _take_history(issue: Swept, transitions: list[Transition]) -> None:
    last = transitions[-1] if transitions and transitions[-1].confirmed else None
    if issue.finding == "fixed":
        if last and last.kind == "fixed":
            issue.fixed_in = "" if last.untested else last.after
        else:
            issue.closable = False
            issue.untested.append("A bisection could not confirm the fix, so the bug may be flaky.")
    elif last and last.kind == "regressed":
        issue.regressed = f"from {last.before} to {last.after}"


def by_urgency(cases: Iterable[Case]) -> list[Case]:
    """Regressions, then silent wrong values, then the rest."""

    def urgency(case: Case) -> tuple[bool, bool]:
        return bool(case.issue.regressed), case.request.repro.header.symptom == "wrong-value"

    return sorted(cases, key=urgency, reverse=True)
