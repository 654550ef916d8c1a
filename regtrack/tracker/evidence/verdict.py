"""From the trials of one repro on one build to one verdict. Every command goes by this."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from regtrack.tracker.evidence.odds import PASSES_IF_UNSEEN
from regtrack.tracker.model.sample import EVIDENCE, Sample, State

_WEIGHT = {"unusable": 0, "skip": 1, "other": 2, "pass": 3, "bug": 4}


class Verdict(NamedTuple):
    """The outcome of several trials of one repro on one build."""

    outcome: State
    counted: tuple[int, ...]  # the places of the samples that it rests on
    bugs: int
    passes: int
    flaky: bool  # one machine gave both `pass` and `bug`
    overruled: bool  # cold runs failed to repeat a warm one
    shown: int | None  # the newest sample with that outcome


def settle(samples: Sequence[Sample], here: str | None = None) -> Verdict:
    """`samples` are oldest first. With `here`, other machines count only if that one is silent.

    What says nothing (a skip, or a transient failure) counts only when there is nothing else. An
    older worker's outcome gives way to today's, unless it is a sighting of the bug. A warm outcome
    is dropped once enough cold runs on its machine have failed to repeat it. Of the rest, one
    sighting of the bug outweighs any number of passes.
    """

    def telling(sample: Sample) -> bool:
        return sample.outcome in EVIDENCE or (sample.outcome == "other" and not sample.transient)

    ran = {n: s for n, s in enumerate(samples) if s.outcome != "unusable"}
    ran = {n: s for n, s in ran.items() if s.machine == here} or ran
    renewed = {s.machine for s in ran.values() if not (s.outdated or s.transient)}
    ran = {
        n: s
        for n, s in ran.items()
        if not (s.outdated and s.outcome != "bug" and s.machine in renewed)
    }
    ran = {n: s for n, s in ran.items() if telling(s)} or ran
    cold = Counter(s.machine for s in ran.values() if s.cold)
    seen_cold = {(s.machine, s.outcome) for s in ran.values() if s.cold}

    def overruled(sample: Sample) -> bool:
        needed = PASSES_IF_UNSEEN if sample.outcome == "bug" else 1
        return cold[sample.machine] >= needed and (sample.machine, sample.outcome) not in seen_cold

    kept = {n: s for n, s in ran.items() if not overruled(s)}
    outcomes = [sample.outcome for sample in kept.values()]
    outcome = max(outcomes, key=_WEIGHT.__getitem__) if outcomes else "unusable"
    seen = {(sample.machine, sample.outcome) for sample in kept.values()}
    return Verdict(
        outcome,
        tuple(kept),
        outcomes.count("bug"),
        outcomes.count("pass"),
        any((machine, "pass") in seen for machine, ended in seen if ended == "bug"),
        len(kept) < len(ran),
        max((n for n, sample in kept.items() if sample.outcome == outcome), default=None),
    )
