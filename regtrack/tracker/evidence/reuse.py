"""Which stored trials stand in for one that would run here and now."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial
from regtrack.tracker.model.variables import THREAD_COUNTS


@dataclass(frozen=True)
class Conditions:
    """What a trial would run under now, on whatever machine."""

    variables: Mapping[str, str]  # those that a trial inherits
    timeout: float
    memory: int
    packages: Mapping[str, str] | None  # None when the build is not installed


def _within_limits(trial: Trial, now: Conditions) -> bool:
    kind, limit = (trial.failure.kind, trial.failure.limit) if trial.failure else ("", 0)
    if kind == "timeout":
        return limit >= now.timeout
    return trial.duration <= now.timeout and (kind != "memory" or limit >= now.memory)


def reusable(trials: Sequence[Trial], now: Conditions, signature: Signature | None) -> list[Trial]:
    """Those that would end the same way today, on the machine that each ran on.

    A transient failure is always tried again, except for a timeout that has happened twice.
    """
    kept = [
        trial
        for trial in trials
        if _within_limits(trial, now)
        and all(trial.details.env.get(name) == now.variables.get(name) for name in THREAD_COUNTS)
        and (not now.packages or trial.environment.packages in ({}, now.packages))
    ]
    timeouts = [trial for trial in kept if trial.failure and trial.failure.kind == "timeout"]

    def lasting(trial: Trial) -> bool:
        sample = trial.sample(signature)
        passing = sample.outcome == "other" and sample.transient
        return not passing or (len(timeouts) > 1 and trial in timeouts)

    return [*filter(lasting, kept)]
