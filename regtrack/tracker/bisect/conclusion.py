"""What the trials of a search for a signature amount to."""

from collections.abc import Iterator
from itertools import pairwise

from regtrack.support.text import counted
from regtrack.tracker.bisect.axis import Axis
from regtrack.tracker.bisect.bugs import BugSearch, Searched
from regtrack.tracker.evidence.prober import Prober
from regtrack.tracker.model.bisection import Bisection, ErrorChange, Flakiness, Transition, Verdict
from regtrack.tracker.model.build import public
from regtrack.tracker.model.sample import EVIDENCE
from regtrack.tracker.model.signatures import learn


def _error_changes(prober: Prober, done: Searched) -> Iterator[ErrorChange]:
    """Where a failure that is not the bug begins, or takes the place of another."""
    ran = [point for point in done.tried if prober.state(point) in (*EVIDENCE, "other")]
    for number, (before, after) in enumerate(pairwise(ran), 1):
        was = prober.failure(before)
        now = prober.failure(after)
        states = prober.state(before), prober.state(after)
        if now is None or "other" not in states:
            continue
        if was and states == ("other", "other") and learn(was) == learn(now):
            continue
        # After a pass, a new error is news only if it lasts to the end of the range.
        if was or all(prober.state(point) == "other" for point in ran[number:]):
            signature = learn(now)
            yield ErrorChange(
                before=before.label,
                after=after.label,
                was=was.summary() if was else "",
                now=now.summary(),
                signature=str(signature) if signature else None,
            )


def _verdict(search: BugSearch, transitions: list[Transition]) -> Verdict:
    if transitions:
        return "transitions"
    states = search.states
    if not all(done.finding.decided for done in search.searched) or {"pass", "bug"} <= states:
        return "cannot decide"
    if "pass" in states:
        return "does not reproduce"
    return "never passes" if "bug" in states else "no evidence"


def _coverage(done: Searched) -> Iterator[str]:
    """Notes on how much of an axis was tried, and on what did not count."""
    axis = done.axis
    ledger = done.finding.ledger
    note = (
        f"Sampled {len(done.tried)} of the {counted(len(axis.points), axis.noun)}"
        f" from {axis.first.label} to {axis.last.label}."
    )
    if len(done.tried) < len(axis.points):
        note += " A change that was undone between two of them would not show."
    yield note
    for place in filter(ledger.disagrees, sorted(ledger.samples)):
        label = axis.points[place].label
        yield f"Forked and new processes disagree on {label}; only the new ones count."


def conclude(search: BugSearch, axis: Axis, transitions: list[Transition]) -> Bisection:
    """`axis` is the one that the search began with. The caller adds the command and the machine."""
    prober = search.prober
    request = search.prober.request
    points = {point.key: point for done in search.searched for point in done.tried}
    tried = sorted(points.values(), key=lambda point: public(point.build))
    trials = [trial for point in tried for trial in prober.known(point)]
    devices = {
        trial.device
        for point in tried
        for trial in prober.known(point)
        if prober.state(point) in EVIDENCE and trial.mode != "plain"
    }
    notes = [*search.notes, *(note for done in search.searched for note in _coverage(done))]
    if request.device != "cpu" and "cpu" in devices:
        notes.append("Some trials never touched the GPU, and say nothing about CUDA.")
    flaky = [done.finding.ledger for done in search.searched if done.finding.ledger.flaky()]
    verdict = _verdict(search, transitions)
    checks_nothing = any(trial.unchecked(request.repro) for trial in trials)
    return Bisection(
        repro=request.repro.name,
        revision=request.repro.revision,
        device="cpu" if devices == {"cpu"} else request.device,
        fixes=sorted({name for trial in trials for name in trial.applied}),
        signature=str(prober.signature) if prober.signature else None,
        learned=search.learned,
        start=axis.first.label,
        end=axis.last.label,
        verdict=verdict,
        transitions=transitions,
        error_changes=[each for done in search.searched for each in _error_changes(prober, done)],
        evidence=[prober.evidence(point) for point in tried],
        confidence=search.policy.confidence,
        flaky=Flakiness(*flaky[-1].rate(), flaky[-1].passes_needed) if flaky else None,
        notes=list(dict.fromkeys(notes)),
        command="",
        trials=[trial.id for trial in trials],
        oracles=list(request.oracles),
        unchecked=verdict == "does not reproduce" and checks_nothing,
        inputs={name: stamp for trial in trials for name, stamp in trial.inputs.items()},
    )
