"""A standing in words. No sentence here is stronger than the standing allows."""

from collections.abc import Sequence

from regtrack.tracker.comments.ownership import whose
from regtrack.tracker.evidence.history import PASS
from regtrack.tracker.evidence.standing import Standing
from regtrack.tracker.model.dependence import DataDependence, data_dependence
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.repro import Repro


def _span(standing: Standing) -> str:
    before = standing.label(standing.before)
    since = standing.label(standing.since)
    return f"from {before} to {since}" if standing.is_placed else f"after {before}, by {since}"


def regression(standing: Standing) -> str:
    """Such as "from 2.9.1 to 2.10.0". Empty unless a regression is confirmed."""
    has_regressed = standing.state in ("regressed", "back again") and standing.is_confirmed
    return _span(standing) if has_regressed else ""


def _not_shown(standing: Standing, repro: Repro, device: str) -> str:
    if PASS not in standing.history.cells:
        return "No verdict: the script ran to a pass or to the reported bug on no build."
    reported = repro.header.reported and repro.header.reported.device
    elsewhere = ""
    if reported not in (None, device):
        elsewhere = f" It was reported on {reported}, which this says nothing about."
    return f"Not reproduced on {device}, which does not show that it is fixed.{elsewhere}"


def is_compilers(standing: Standing, found: DataDependence | None) -> bool:
    """Whether it may be called a compiler bug. It is one if any build compiles the script."""
    return found is None or found.is_torchs or PASS in standing.history.cells


def _not_compilers(standing: Standing, found: DataDependence, device: str) -> str:
    failing = [build for build, outcome in standing.history.outcomes().items() if outcome == "bug"]
    return (
        f"Not a compiler bug. {whose(found)} No build that was tried compiles that as one graph:"
        f" on {device}, the newest to refuse it is {failing[-1]}."
    )


def verdict(standing: Standing, repro: Repro, device: str, bug: Failure | None) -> str:
    """The first sentences of a comment. `bug` is the failure on the newest build that has it."""
    found = data_dependence(bug)
    if "bug" not in standing.history.outcomes().values():
        return _not_shown(standing, repro, device)
    if found and not is_compilers(standing, found):
        return _not_compilers(standing, found, device)
    history = _history(standing, repro, device, of_values=bool(bug and bug.is_wrong_value))
    return f"{whose(found)} {history}" if found and standing.is_live else history


def _history(standing: Standing, repro: Repro, device: str, *, of_values: bool) -> str:
    outcomes = standing.history.outcomes()
    failing = [build for build, outcome in outcomes.items() if outcome == "bug"]
    seen = f"Reproduced on {device}"
    of_values = of_values or repro.header.symptom == "wrong-value"
    if device == Device.CUDA_SIM and (of_values or not repro.header.signature):
        seen = f"Seen only in simulation, on {device}"
    newest = [*outcomes][-1]
    if outcomes[newest] == "bug":
        history = f" It regressed {span}." if (span := regression(standing)) else ""
        if not standing.is_confirmed:
            history = f" It passed on {standing.label(standing.before)}, which is unconfirmed."
        return f"{seen}, and still failing on {newest}.{history}"
    if outcomes[newest] == "pass" and standing.state == "fixed" and standing.is_confirmed:
        return f"{seen} with {failing[-1]}, and fixed {_span(standing)}. It passes on {newest}."
    return f"{seen} with {failing[-1]}. On {newest} it is {outcomes[newest]}; a fix is unconfirmed."


def ways(how: str, in_vain: Sequence[str]) -> str:
    """On what was tried besides a report's first script as it is written."""
    if how:
        return f"It was run {how}."
    return f"It was also run {'; and '.join(in_vain)}." if in_vain else ""
