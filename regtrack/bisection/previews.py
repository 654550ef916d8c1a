"""Guess at a boundary among nightlies from their Python files alone, to spare whole downloads.

A preview is one nightly's Python files over another's binaries. Native libraries differ every
night, so a preview only chooses which wheels to try. It is no trial, and never counts as evidence.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from regtrack.bisection.axis import Axis, Point
from regtrack.bisection.prober import Prober
from regtrack.builds.overlay import discard
from regtrack.builds.previews import Previews
from regtrack.builds.provider import Provider
from regtrack.builds.ranges import NoRangesError
from regtrack.model.build import Wheel
from regtrack.model.request import Instruments
from regtrack.model.verdict import EVIDENCE
from regtrack.search.line import Policy
from regtrack.support.errors import RegtrackError, ToolError, UnusableBuildError
from regtrack.support.files import digest, write_whole
from regtrack.support.progress import Progress
from regtrack.trials.trials import Trials

_FEWEST = 8  # uninstalled wheels, below which previews save nothing
_MAX_MISSES = 4  # previews without evidence, after which whole wheels are the better way


@dataclass(frozen=True)
class Previewer:
    """Runs previews. Their outcomes are kept in `folder`, for a search that was interrupted."""

    trials: Trials
    provider: Provider
    progress: Progress
    folder: Path

    def guess(self, prober: Prober, axis: Axis, policy: Policy) -> Axis | None:
        """The two nightlies between which the outcome seems to change, or None without a guess."""
        builds = [point.build for point in axis.points]
        remote = [build for build in builds if isinstance(build, Wheel) and build.remote]
        absent = [wheel for wheel in remote if not self.provider.is_ready(wheel)]
        if len(absent) < _FEWEST or policy.scan or policy.repeat > 1 or self.trials.workers > 1:
            return None
        if not Previews.pay(absent[len(absent) // 2]):
            return None
        with suppress(UnusableBuildError), prober.open_unchecked(axis.last) as base:
            return self._halve(prober, axis, Previews(base))
        return None

    def _halve(self, prober: Prober, axis: Axis, previews: Previews) -> Axis | None:
        points = axis.points
        oldest, newest = self._round(prober, previews, [axis.first, axis.last])
        # Where both ends are alike there is no transition, or more than one and all are wanted.
        if newest not in EVIDENCE or oldest == newest:
            return None
        low = 0 if oldest in EVIDENCE else -1
        high = len(points) - 1
        missed: set[int] = set()
        while between := [place for place in range(max(low, 0) + 1, high) if place not in missed]:
            count = min(prober.width, len(between))
            tried = sorted({between[n * len(between) // (count + 1)] for n in range(1, count + 1)})
            likely = points[tried[-1]] if tried == between else None
            found = self._round(prober, previews, [points[place] for place in tried], likely)
            states = dict(zip(tried, found, strict=True))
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
    ) -> list[str]:
        """Previews run side by side, while this thread runs real trials of installed builds.

        The wheel of a point that is `likely` to be one side of the boundary downloads meanwhile.
        """
        states = {}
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
                if point.key not in coming:
                    if not prober.samples(point):
                        # Unless other repros follow, a warm parent would serve no other trial.
                        prober.probe(point, cold=not prober.shared)
                    states[point.key] = prober.state(point)
        states |= {key: future.result() for key, future in coming.items()}
        return [states[point.key] for point in some]

    def _preview(self, prober: Prober, previews: Previews, wheel: Wheel, is_likely: bool) -> str:
        request = prober.request
        signature = prober.signature
        asked = request.repro.revision, request.variant.key, request.device, str(signature)
        kept = self.folder / digest(wheel.slot, asked)
        if kept.exists():
            return kept.read_text()
        try:
            build = previews.of(wheel)
        except (NoRangesError, RegtrackError, ValueError):
            return "unusable"
        if is_likely:
            self.provider.expect([wheel])
        # A crash may come as the process ends, and then that must not be cut short.
        raises = bool(signature and not signature.type.startswith("SIG"))
        request = replace(request, cold=True, instruments=Instruments(hasty=raises))
        try:
            (trial,) = self.trials.try_out(build, [request])
        except ToolError:  # such a mixture need not even start
            return "unusable"
        finally:
            discard(build)
        outcome = trial.sample(signature).outcome
        self.progress.say(f"  {wheel.label:<12} {outcome:<5} (preview)")
        if outcome in EVIDENCE:
            write_whole(kept, outcome.encode())
        return outcome
