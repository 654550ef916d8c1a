"""`run --check`: what a repro was expected to do, by its header or its history."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from packaging.version import Version

from regtrack.tracker.evidence.verdict import settle
from regtrack.tracker.model.header import expected_outcome, names_nightlies
from regtrack.tracker.model.names import order
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.sample import Sample, State
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

Check = Literal["failed", "news"]


def _series(trial: Trial) -> tuple[str, str, str]:
    return trial.revision, trial.asked_device, trial.variant


def history(
    earlier: Sequence[Trial], trial: Trial, signature: Signature | None
) -> list[tuple[Version, State]]:
    """The verdicts on this version and older ones, oldest first. A flaky one counts as both."""
    builds: dict[Version, list[Sample]] = defaultdict(list)
    for old in earlier:
        same = _series(old) == _series(trial)
        version = order(old.build.version)
        if same and old.build.is_stock and version <= order(trial.build.version):
            builds[version].append(old.sample(signature))
    found: list[tuple[Version, State]] = []
    for version, samples in sorted(builds.items()):
        verdict = settle(samples)
        if verdict.bugs and verdict.passes:
            found.append((version, "pass"))
        if verdict.outcome != "skip":
            found.append((version, verdict.outcome))
    return found


def check(
    repro: Repro, trial: Trial, signature: Signature | None, earlier: Sequence[Trial]
) -> Check | None:
    """A failure is never its own excuse: after one pass, only the header can accept it."""
    header = repro.header
    past = history(earlier, trial, signature)
    passes = [str(version) for version, outcome in past if outcome == "pass"]
    said = expected_outcome(header, trial.device, trial.build.version)
    if said == "bug" and set(header.fixes) & set(trial.applied):
        said = "pass"
    # Ranges of releases are out of date for main once a build within them has passed.
    on_main = order(trial.build.version).is_prerelease and not names_nightlies(header, trial.device)
    if on_main and any(expected_outcome(header, trial.device, v) == said for v in passes):
        said = None
    outcome = trial.sample(signature).outcome
    if outcome in ("bug", "other"):
        return "failed" if said == "pass" or (said is None and passes) else None
    last = said or (past[-1][1] if past else None)
    return "news" if outcome == "pass" and last in ("bug", "other") else None
