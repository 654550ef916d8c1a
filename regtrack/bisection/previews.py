"""Guess at a boundary among nightlies from their Python files alone, to spare whole downloads.

Native libraries differ every night, so a preview only chooses which wheels to try. It is never
stored, and never counts as evidence.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

from regtrack.bisection.prober import Prober
from regtrack.builds.overlay import discard
from regtrack.builds.previews import Previews
from regtrack.builds.ranges import NoRangesError
from regtrack.model.build import Candidate, Wheel
from regtrack.model.judging import is_settled
from regtrack.model.request import Instruments
from regtrack.model.verdict import EVIDENCE
from regtrack.search.line import Policy
from regtrack.support.errors import RegtrackError, ToolError, UnusableBuildError

_FEWEST = 8  # uninstalled wheels, below which previews save nothing
_MAX_MISSES = 4


def _preview(prober: Prober, previews: Previews, candidate: Candidate, likely: bool = False) -> str:
    """If it is `likely` to be one side of the boundary, its wheel downloads meanwhile."""
    if prober.provider.is_ready(candidate) and not prober.samples(candidate):
        prober.probe(candidate, cold=not prober.shared)  # a parent would serve no other trial
    if prober.samples(candidate) or not isinstance(candidate, Wheel):
        return prober.state(candidate)
    try:
        build = previews.of(candidate)
    except (NoRangesError, RegtrackError, ValueError):
        return "unusable"
    if likely:
        prober.provider.expect([candidate])
    # A crash may come as the process ends, and then that must not be cut short.
    raises = bool(prober.signature and not prober.signature.type.startswith("SIG"))
    request = replace(prober.request, cold=True, instruments=Instruments(hasty=raises))
    try:
        (trial,) = prober.trials.try_out(build, [request])
    except ToolError:  # such a mixture need not even start
        return "unusable"
    finally:
        discard(build)
    outcome = trial.sample(prober.signature).outcome
    prober.progress.say(f"  {candidate.label:<12} {outcome:<5} (preview)")
    return outcome


def _round(
    prober: Prober, previews: Previews, some: Sequence[Candidate], likely: Candidate | None = None
) -> list[str]:
    """Previews run side by side, while this thread runs and stores trials of installed builds."""
    absent = [each for each in some if not (prober.samples(each) or prober.provider.is_ready(each))]
    with ThreadPoolExecutor(prober.width) as threads:
        coming = {
            each.slot: threads.submit(_preview, prober, previews, each, each == likely)
            for each in absent
        }
        if prober.width == 1:
            wait(coming.values())
        states = {e.slot: _preview(prober, previews, e) for e in some if e.slot not in coming}
    return [coming[e.slot].result() if e.slot in coming else states[e.slot] for e in some]


def _halve(prober: Prober, builds: Sequence[Candidate], previews: Previews) -> slice | None:
    oldest, newest = _round(prober, previews, [builds[0], builds[-1]])
    # Where both ends are alike there is no transition, or more than one and all are wanted.
    if newest not in EVIDENCE or oldest == newest:
        return None
    low, high = 0 if oldest in EVIDENCE else -1, len(builds) - 1
    places, misses = [*range(1, high)], 0
    while between := [place for place in places if low < place < high]:
        count = min(prober.width, len(between))
        tried = sorted({between[n * len(between) // (count + 1)] for n in range(1, count + 1)})
        likely = builds[tried[-1]] if tried == between else None
        found = _round(prober, previews, [builds[place] for place in tried], likely)
        states = dict(zip(tried, found, strict=True))
        for place in tried:
            if states[place] not in EVIDENCE:
                places.remove(place)
                misses += 1
            elif states[place] != newest:
                low = place
        high = min([high, *(p for p in tried if p > low and states[p] == newest)])
        if misses >= _MAX_MISSES:
            return None
    return slice(low, high + 1) if low >= 0 else None


def narrowed(prober: Prober, builds: Sequence[Candidate], policy: Policy) -> slice | None:
    """The two nightlies between which the outcome seems to change, or None without a guess."""
    absent = [
        b for b in builds if isinstance(b, Wheel) and b.remote and not prober.provider.is_ready(b)
    ]
    if len(absent) < _FEWEST or policy.scan or policy.repeat > 1 or prober.trials.workers > 1:
        return None
    if not is_settled(prober.signature) or not Previews.pay(absent[len(absent) // 2]):
        return None
    with suppress(UnusableBuildError), prober.use_unchecked(builds[-1]) as base:
        return _halve(prober, builds, Previews(base))
    return None
