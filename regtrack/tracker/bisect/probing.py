"""An axis as the pure search sees it: places, and the way to get trials of them."""

import math
import statistics
from collections.abc import Mapping

from regtrack.tracker.bisect.axis import Axis
from regtrack.tracker.bisect.line import Boundary, Line, Policy, search
from regtrack.tracker.evidence.ledger import Standard
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.prober import Prober
from regtrack.tracker.model.sample import Sample

_SLOW_SECONDS = 20  # for a trial; during a quicker one, little of a wheel would arrive


def line_of(prober: Prober, axis: Axis) -> Line:
    points = axis.points
    announced = set()
    known = {}
    for place, point in enumerate(points):
        if point.is_made:
            prober.tell_stored(point)
            known[place] = prober.samples(point)

    def probe(counts: Mapping[int, int], cold: bool) -> dict[int, list[Sample]]:
        first, *others = counts
        if not (others or points[first].is_made):  # its stored trials are not known yet
            return {first: prober.look(points[first])}
        orders = [(points[place], count) for place, count in counts.items()]
        return dict(zip(counts, prober.probe_each(orders, cold), strict=True))

    def announce(boundary: Boundary, owed: int) -> None:
        if boundary in announced:
            return
        announced.add(boundary)
        seconds = statistics.mean(prober.durations) * math.ceil(owed / prober.width)
        prober.progress.say(
            f"So far, unconfirmed: {boundary.kind} from {points[boundary.before].label} to"
            f" {points[boundary.after].label}."
            f" Confirming takes {owed} more trials, about {seconds:.0f} s."
        )

    return Line(
        size=len(points),
        probe=probe,
        known=known,
        landmarks=axis.landmarks,
        cheap=lambda place: prober.is_ready(points[place]),
        expect=lambda places: prober.provider.expect([points[place].base for place in places]),
        here=prober.trials.machine.key,
        width=prober.trials.workers,
        is_slow=lambda: max(prober.durations, default=0) > _SLOW_SECONDS,
        announce=announce,
        halting=prober.halting_on_ctrl_c,
    )


def contrast(prober: Prober, older: Point, newer: Point) -> None:
    """Run the trials that confirm a difference between two builds, unless the bug proves flaky."""
    policy = Policy(max_repeat=Standard().per_side, insist=False, batch=prober.width)
    search(line_of(prober, Axis("release", [older, newer])), policy)
