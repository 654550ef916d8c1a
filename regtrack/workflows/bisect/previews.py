"""Guess at a boundary among nightlies from their Python files alone, to spare whole downloads.

Native libraries differ every night, so a preview only chooses which wheels to try. It is never
stored, and never counts as evidence.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from regtrack.builds.overlay import discard
from regtrack.builds.previews import Previews
from regtrack.builds.ranges import NoRangesError
from regtrack.model.build import Build, Candidate, Wheel
from regtrack.model.request import Instruments
from regtrack.model.verdict import EVIDENCE
from regtrack.search.line import Policy
from regtrack.support.errors import RegtrackError, ToolError
from regtrack.workflows.bisect.prober import Prober

_FEWEST = 8  # uninstalled wheels, below which previews save nothing
_MAX_MISSES = 4


def _preview(prober: Prober, previews: Previews, candidate: Candidate) -> str:
    if prober.provider.is_ready(candidate) and not prober.samples(candidate):
        prober.probe(candidate)
    if prober.samples(candidate) or not isinstance(candidate, Wheel):
        return prober.state(candidate)
    try:
        build = previews.of(candidate)
    except (NoRangesError, RegtrackError, ValueError):
        return "unusable"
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


def _halve(prober: Prober, builds: Sequence[Candidate], base: Build) -> slice | None:
    previews, newest = Previews(base), prober.state(builds[-1])
    places, low, high, misses = [*range(len(builds))], -1, len(builds) - 1, 0
    with ThreadPoolExecutor(prober.trials.width) as threads:
        while between := [place for place in places if low < place < high]:
            count = min(prober.trials.width, len(between))
            tried = sorted({between[n * len(between) // (count + 1)] for n in range(1, count + 1)})
            whole = [p for p in tried if prober.provider.is_ready(builds[p])]
            states = {place: _preview(prober, previews, builds[place]) for place in whole}
            rest = [place for place in tried if place not in whole]
            states |= zip(
                rest,
                threads.map(lambda p: _preview(prober, previews, builds[p]), rest),
                strict=True,
            )
            for place in tried:
                if states[place] not in EVIDENCE:
                    places.remove(place)
                    misses += 1
                elif states[place] != newest:
                    low = place
            high = min([high, *(p for p in tried if p > low and states[p] == newest)])
            if misses >= _MAX_MISSES:
                return None
    if low < 0:
        return None
    prober.provider.expect([builds[high], builds[low]])
    # Where both ends are alike there is more than one transition, and all are wanted.
    oldest = _preview(prober, previews, builds[0]) if low else ""
    return None if oldest == newest else slice(low, high + 1)


def narrowed(prober: Prober, builds: Sequence[Candidate], policy: Policy) -> slice | None:
    """The two nightlies between which the outcome seems to change, or None without a guess."""
    absent = [
        b for b in builds if isinstance(b, Wheel) and b.remote and not prober.provider.is_ready(b)
    ]
    if len(absent) < _FEWEST or policy.scan or policy.repeat > 1 or prober.trials.workers > 1:
        return None
    if not prober.signature or not Previews.pay(absent[len(absent) // 2]):
        return None
    if not prober.samples(builds[-1]):
        prober.probe(builds[-1])
    if prober.state(builds[-1]) not in EVIDENCE:
        return None
    with prober.provider.use(builds[-1]) as base:
        return _halve(prober, builds, base)
