"""Guess at a boundary among nightlies from their Python files alone, to spare whole downloads.

A preview is one nightly's Python files over another's binaries. Native libraries differ every
night, so a preview only chooses which wheels to try. It is no trial, and never counts as evidence.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec

from regtrack.support.errors import RegtrackError, ToolError, UnusableBuildError
from regtrack.support.files import digest
from regtrack.support.progress import Progress
from regtrack.tracker.bisect import picking
from regtrack.tracker.bisect.axis import Axis
from regtrack.tracker.bisect.line import Policy
from regtrack.tracker.builds.overlay import discard
from regtrack.tracker.builds.previews import Previews
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.builds.ranges import NoRangesError
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.prober import Prober
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model.build import Wheel
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.request import Instruments
from regtrack.tracker.model.sample import EVIDENCE
from regtrack.tracker.store.store import Store

_FEWEST = 8  # uninstalled wheels, below which previews save nothing
_MAX_MISSES = 4  # previews without evidence, after which whole wheels are the better way


class _Previewed(msgspec.Struct):
    """How a preview ended. It is judged later, since the signature may not be known yet."""

    failure: Failure | None


_Round = dict[tuple[str, ...], _Previewed | None]  # by the point's key; None where it could not run


def _state(prober: Prober, previewed: _Round, point: Point) -> str:
    """The outcome of a point that a round has previewed or tried."""
    if point.key not in previewed:
        return prober.state(point)
    ended = previewed[point.key]
    return judge(ended.failure, prober.signature) if ended else "unusable"


@dataclass(frozen=True)
class Previewer:
    """Runs previews. Their endings are noted in the store, for a search that was interrupted."""

    trials: Trials
    provider: Provider
    progress: Progress
    store: Store

    def guess(
        self, prober: Prober, axis: Axis, policy: Policy, learn: Callable[[], None]
    ) -> Axis | None:
        """The two nightlies between which the outcome seems to change, or None without a guess.

        `learn` is called once the newest has had a trial, to give the prober its signature.
        """
        builds = [point.build for point in axis.points]
        remote = [build for build in builds if isinstance(build, Wheel) and build.remote]
        absent = [wheel for wheel in remote if not self.provider.is_ready(wheel)]
        if len(absent) < _FEWEST or policy.scan or policy.repeat > 1 or self.trials.workers > 1:
            return None
        if not Previews.pay(absent[len(absent) // 2]):
            return None
        with suppress(UnusableBuildError), axis.last.open(self.provider) as base:
            previews = Previews(base)
            ends = self._round(prober, previews, [axis.first, axis.last])
            learn()
            return self._halve(prober, axis, previews, ends)
        return None

    def _halve(self, prober: Prober, axis: Axis, previews: Previews, ends: _Round) -> Axis | None:
        points = axis.points
        oldest, newest = (_state(prober, ends, point) for point in (axis.first, axis.last))
        # Where both ends are alike there is no transition, or more than one and all are wanted.
        if newest not in EVIDENCE or oldest == newest:
            return None
        low = 0 if oldest in EVIDENCE else -1
        high = len(points) - 1
        missed: set[int] = set()
        while between := [place for place in range(max(low, 0) + 1, high) if place not in missed]:
            count = min(prober.width, len(between))
            tried = picking.dividing(between, count)
            likely = points[tried[-1]] if tried == between else None
            found = self._round(prober, previews, [points[place] for place in tried], likely)
            states = {place: _state(prober, found, points[place]) for place in tried}
            for place, state in states.items():
                if state not in EVIDENCE:
                    missed.add(place)
                elif state != newest:
                    low = place
            like_newest = [place for place in tried if place > low and states[place] == newest]
            high = min([high, *like_newest])
            if len(missed) >= _MAX_MISSES:
                return None
        return Axis("nightly", points[low : high + 1]) if low >= 0 else None

    def _round(
        self, prober: Prober, previews: Previews, some: Sequence[Point], likely: Point | None = None
    ) -> _Round:
        """Previews run side by side, while this thread runs real trials of installed builds.

        The wheel of a point that is `likely` to be one side of the boundary downloads meanwhile.
        """
        with prober.within_budget(), ThreadPoolExecutor(prober.width) as threads:
            coming = {}
            for point in some:
                wheel = point.build
                is_known = prober.samples(point) or self.provider.is_ready(wheel)
                if isinstance(wheel, Wheel) and not is_known:
                    is_likely = point == likely
                    coming[point.key] = threads.submit(
                        self._preview, prober, previews, wheel, is_likely
                    )
            if prober.width == 1:
                wait(coming.values())
            for point in some:
                if point.key not in coming and not prober.samples(point):
                    # Unless other repros follow, a warm parent would serve no other trial.
                    prober.probe(point, cold=not prober.shared)
        return {key: future.result() for key, future in coming.items()}

    def _preview(
        self, prober: Prober, previews: Previews, wheel: Wheel, is_likely: bool
    ) -> _Previewed | None:
        request = prober.request
        signature = prober.signature
        # A crash may come as the process ends, and then that must not be cut short.
        raises = bool(signature and not signature.type.startswith("SIG"))
        topic = f"preview of {wheel.slot}"
        question = digest(request.variant.key, request.device, raises)
        if earlier := self.store.recall(request.repro, topic, question, _Previewed):
            return earlier
        try:
            build = previews.of(wheel)
        except (NoRangesError, RegtrackError, ValueError):
            return None
        if is_likely:
            self.provider.expect([wheel])
        request = replace(request, cold=True, instruments=Instruments(hasty=raises))
        try:
            (trial,) = self.trials.try_out(build, [request])
        except ToolError:  # such a mixture need not even start
            return None
        finally:
            discard(build)
        outcome = trial.sample(signature).outcome
        self.progress.say(f"  {wheel.label:<12} {outcome:<5} (preview)")
        ended = _Previewed(trial.failure)
        if outcome in EVIDENCE:
            self.store.remember(request.repro, topic, question, ended)
        return ended
