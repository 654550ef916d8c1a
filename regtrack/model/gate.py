"""`run --check`: what a repro was expected to do, by its header or its last stored result."""

from collections.abc import Sequence
from typing import Literal

from regtrack.catalog.header import expected_outcome
from regtrack.catalog.repro import Repro
from regtrack.model.failures import Outcome
from regtrack.model.names import order
from regtrack.model.signatures import Signature, judge
from regtrack.model.trial import Trial

Check = Literal["failed", "news"]


def _last_result(
    earlier: Sequence[Trial], trial: Trial, signature: Signature | None
) -> Outcome | None:
    """On this version if it has one, else on the nearest older version."""
    version = order(trial.build.version)
    comparable = [
        (order(old.build.version), old.started, outcome)
        for old in earlier
        if (old.revision, old.asked_device, old.variant)
        == (trial.revision, trial.asked_device, trial.variant)
        and not old.build.overlay
        and order(old.build.version) <= version
        and (outcome := judge(old.failure, signature)) != "skip"
    ]
    return max(comparable)[2] if comparable else None


def check(
    repro: Repro, trial: Trial, signature: Signature | None, earlier: Sequence[Trial]
) -> Check | None:
    stored = _last_result(earlier, trial, signature)
    expected = expected_outcome(repro.header, trial.device, trial.build.version)
    if expected == "bug" and set(repro.header.fixes) & set(trial.applied):
        expected = "pass"
    # The header was measured on releases; on main, what happened last night is fresher.
    if expected is None or (stored == "pass" and order(trial.build.version).is_prerelease):
        expected = stored
    outcome = judge(trial.failure, signature)
    if expected == "pass" and outcome in ("bug", "other"):
        return "failed"
    return "news" if outcome == "pass" and expected in ("bug", "other") else None
