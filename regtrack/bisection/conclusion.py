"""Say what the trials of a search amount to."""

import shlex
from collections.abc import Sequence, Set
from itertools import pairwise

from regtrack.bisection.narrowing import Narrowing, Searched
from regtrack.bisection.prober import Prober
from regtrack.model.build import Build, Candidate, public
from regtrack.model.results.bisection import Bisection, ErrorChange, Flakiness, Transition, Verdict
from regtrack.model.signatures import learn
from regtrack.support.text import counted
from regtrack.trials.requests import flags_of


def _tried(stage: Searched) -> list[Candidate]:
    return [stage.builds[place] for place in sorted(stage.finding.ledger.samples)]


def _error_changes(prober: Prober, stage: Searched) -> list[ErrorChange]:
    ran = [b for b in _tried(stage) if prober.state(b) in ("pass", "bug", "other")]
    changes = []
    for number, (before, after) in enumerate(pairwise(ran), 1):
        was, now = prober.failure(before), prober.failure(after)
        states = prober.state(before), prober.state(after)
        if (
            now is None
            or "other" not in states
            or (was and states == ("other", "other") and learn(was) == learn(now))
        ):
            continue
        # After a pass, a new error is news only if it lasts to the end of the range.
        if was or all(prober.state(build) == "other" for build in ran[number:]):
            signature = learn(now)
            summaries = was.summary() if was else "", now.summary()
            changes.append(
                ErrorChange(
                    before.label, after.label, *summaries, str(signature) if signature else None
                )
            )
    return changes


def verdict_of(states: Set[str], decided: bool, transitions: list[Transition]) -> Verdict:
    if transitions:
        return "transitions"
    if not decided or {"pass", "bug"} <= states:
        return "cannot decide"
    if "pass" in states:
        return "does not reproduce"
    return "never passes" if "bug" in states else "no evidence"


def _notes(found: Narrowing) -> list[str]:
    notes = []
    for stage in found.done:
        ledger, builds = stage.finding.ledger, stage.builds
        unseen = " A change that was undone between two of them would not show." * (
            len(ledger.samples) < len(builds)
        )
        kind = "nightly" if stage.noun == "nightly" else "build"
        notes.append(
            f"Sampled {len(ledger.samples)} of the {counted(len(builds), kind)} from"
            f" {builds[0].label} to {builds[-1].label}.{unseen}"
        )
        for place in filter(ledger.disagrees, sorted(ledger.samples)):
            notes.append(
                f"Warm and cold runs disagree on {builds[place].label}; only the cold ones count."
            )
    return list(dict.fromkeys([*found.timeline.notes, *found.notes, *notes]))


def argument_of(candidate: Candidate) -> str:
    if isinstance(candidate, Build):
        return candidate.overlay_label or candidate.interpreter
    return candidate.version if candidate.index else candidate.url


def command(prober: Prober, flags: Sequence[str]) -> str:
    """The one that repeats the search."""
    request = prober.request
    words = ["regtrack", "bisect", request.repro.argument, *flags]
    if prober.signature != request.repro.signature:
        words += ["--signature", str(prober.signature)]
    return shlex.join([*words, *flags_of(request)])


def conclude(found: Narrowing, transitions: list[Transition], flags: Sequence[str]) -> Bisection:
    prober, request, builds = found.prober, found.prober.request, found.timeline.main.builds
    tried = sorted({b.slot: b for stage in found.done for b in _tried(stage)}.values(), key=public)
    trials = [trial for build in tried for trial in prober.known(build)]
    telling = (t for b in tried for t in prober.known(b) if prober.state(b) in ("pass", "bug"))
    used = {trial.device for trial in telling if trial.mode != "plain"}
    decided = all(stage.finding.decided for stage in found.done)
    notes, verdict = _notes(found), verdict_of({*map(prober.state, tried)}, decided, transitions)
    if request.device != "cpu" and "cpu" in used:
        notes.append("Some trials never touched the GPU, and say nothing about CUDA.")
    flaky = [stage.finding for stage in found.done if stage.finding.ledger.flaky()]
    bounds = ["--start", argument_of(builds[0]), "--end", argument_of(builds[-1])]
    return Bisection(
        repro=request.repro.name,
        revision=request.repro.revision,
        device="cpu" if used == {"cpu"} else request.device,
        fixes=sorted({name for trial in trials for name in trial.applied}),
        signature=str(prober.signature) if prober.signature else None,
        learned=found.learned,
        start=builds[0].label,
        end=builds[-1].label,
        verdict=verdict,
        transitions=transitions,
        error_changes=[change for stage in found.done for change in _error_changes(prober, stage)],
        evidence=[*map(prober.evidence, tried)],
        confidence=found.policy.confidence,
        flaky=Flakiness(*flaky[-1].ledger.rate(), flaky[-1].passes) if flaky else None,
        notes=notes,
        command=command(prober, [*bounds, "--device", request.device, *flags]),
        oracles=[*request.oracles],
        unchecked=verdict == "does not reproduce"
        and any(t.unchecked(request.repro) for t in trials),
        inputs={name: stamp for trial in trials for name, stamp in trial.inputs.items()},
        machine=str(prober.trials.machine),
    )
