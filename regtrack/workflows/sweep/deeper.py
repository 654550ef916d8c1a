"""What a sweep does with the time that its first pass leaves."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from regtrack.model.results.bisection import Bisection, Transition
from regtrack.model.results.sweep import Swept
from regtrack.model.results.triage import Triage
from regtrack.workflows.sweep.first_pass import Case

_LEAST_SECONDS = 60  # nothing is begun with less


@dataclass(frozen=True)
class Deeper:
    """The commands of these names, within the sweep's range of builds."""

    bisect: Callable[..., dict[str, Any]]
    triage: Callable[..., dict[str, Any]]

    def place(self, case: Case) -> None:
        """Find the build that fixed it, or where it regressed."""
        answer = self.bisect(case.request.repro.argument, device=case.request.device)
        _take_history(case.issue, msgspec.convert(answer, Bisection).transitions)

    def explain(self, case: Case, folder: Path, seconds: float) -> None:
        repro = case.request.repro
        answer = self.triage(
            repro.argument, device=case.request.device, output=folder / repro.name, budget=seconds
        )
        found = msgspec.convert(answer, Triage)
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


def seconds_left(deadline: float) -> float:
    """0 once too little is left to begin anything."""
    left = deadline - time.monotonic()
    return left if left >= _LEAST_SECONDS else 0
