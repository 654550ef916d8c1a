"""From the trials of an issue to its finding."""

from collections.abc import Sequence

from regtrack.model.devices import Device
from regtrack.model.judging import judge
from regtrack.model.names import order
from regtrack.model.needs import is_for_cuda
from regtrack.model.results.sweep import Finding
from regtrack.workflows.sweep.first_pass import Case


def _finding(case: Case, newest: str) -> tuple[Finding, str]:
    """With its detail."""
    outcome = case.outcome(newest)
    failure = case.failure(newest)
    if outcome == "bug":
        return "reproduces", failure
    if outcome == "pass" and case.has_shown:
        failing = [label for label in case.trials if case.outcome(label) == "bug"]
        return "fixed", case.failure(max(failing, key=order))
    if outcome == "pass":
        for label in case.trials:
            if case.outcome(label) != "pass":  # so the build that should show it says nothing
                case.issue.untested.append(f"On {label}: {case.failure(label) or case.trouble}")
        return "not reproduced", ""
    ended = [trial.failure for trial in case.trials.get(newest, []) if trial.failure]
    # An error that any script would count as a bug, as against a missing module or a timeout.
    crashes = any(each.kind != "timeout" and judge(each, None) == "bug" for each in ended)
    if outcome == "other" and (case.has_shown or crashes):
        return "fails differently", failure
    return "not testable", failure or case.trouble


def conclude(cases: Sequence[Case], newest: str) -> Case:
    """Fill in the issue from its trials on each device. Returns the case that speaks for it."""
    live = [case for case in cases if case.outcome(newest) == "bug"]
    case = next(iter(live or [case for case in cases if case.has_shown] or cases))
    issue = case.issue
    repro = case.request.repro
    issue.untested = [*repro.header.warnings]
    issue.finding, issue.detail = _finding(case, newest)
    labels = sorted((label for label in case.trials if case.trials[label]), key=order)
    issue.outcomes = {label: case.outcome(label) for label in labels}
    used = {trial.device for trials in case.trials.values() for trial in trials}
    issue.device = "cpu" if used == {"cpu"} else case.request.device
    for trial in case.trials.get(newest, [])[-1:]:
        if trial.failure and trial.failure.kind == "timeout":
            issue.untested.append(f"Whether it ends after more than {trial.failure.limit:.0f} s.")
    passing = [label for label in labels[:-1] if case.outcome(label) == "pass"]
    if issue.finding == "reproduces" and passing:
        issue.regressed = f"after {passing[-1]}"
    needs_hardware = issue.device != "cuda" and is_for_cuda(repro)
    issue.closable = issue.finding == "fixed" and not needs_hardware
    if issue.device != Device.CUDA:
        issue.untested.append(Device(issue.device).not_tested)
    return case
