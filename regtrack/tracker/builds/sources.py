"""Which releases and nightlies there are for this machine, and for which Python."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from functools import cached_property

import msgspec
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from regtrack.support.progress import Progress
from regtrack.support.settings import OFF, Settings
from regtrack.tracker.builds.channels import channels
from regtrack.tracker.builds.index import DEFAULT_INDEX, THIS_PYTHON, is_remote, pythons
from regtrack.tracker.builds.listings import IndexListing
from regtrack.tracker.model.build import Build, Wheel, public
from regtrack.tracker.model.machine import Hardware
from regtrack.tracker.model.names import day_of, order

PYTORCH = "https://download.pytorch.org/whl"
_STALE = timedelta(days=7)  # a retired channel keeps its old page

Offers = dict[Version, list[Wheel]]  # oldest first; each version's wheels differ by Python


class Sources:
    """The release and nightly indexes, as they offer torch to this machine."""

    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        hardware: Callable[[], Hardware],
        channel: str | None = None,
    ) -> None:
        self._settings = settings
        self._progress = progress
        self._hardware = hardware
        self._override = channel or settings.channel
        self._listings: dict[str, IndexListing] = {}
        self._others: list[IndexListing] = []  # channels for the days beyond the chosen one
        self.nightly_index = settings.nightly_index or f"{PYTORCH}/nightly/{{channel}}"
        self.release_index = settings.release_index or (
            DEFAULT_INDEX if settings.nightly_index else f"{PYTORCH}/{{channel}}"
        )

    @cached_property
    def channels(self) -> list[str]:
        return [self._override] if self._override else channels(self._hardware())

    def _listing(self, index: str, channel: str) -> IndexListing:
        root = index.replace("{channel}", channel)
        if root not in self._listings:
            self._listings[root] = IndexListing(self._settings.home, root)
        return self._listings[root]

    def _per_channel(self, index: str) -> Iterable[IndexListing]:
        channels = self.channels if "{channel}" in index else self.channels[:1]
        for channel in channels:
            listing = self._listing(index, channel)
            yield listing
            if listing.outage:
                return

    @cached_property
    def nightly_listing(self) -> IndexListing | None:
        """The best channel that still gets nightlies."""
        if self.nightly_index == OFF:
            return None
        seen = []
        for listing in self._per_channel(self.nightly_index):
            seen.append(listing)
            if listing.outage or len(self.channels) == 1:
                return listing
            current = self._listing(self.nightly_index, "cpu").newest_day
            if listing.listed and current - listing.newest_day <= _STALE:
                return listing
        best = max(seen, key=lambda listing: listing.newest_day)
        self._progress.say(
            f"No channel for this driver is current; using {best.root}. Update the driver,"
            " or choose with --channel."
        )
        return best

    def cover(self, first: date, last: date) -> None:
        """Take nightlies from the channel that has most of these days, the best where they tie."""
        if self.nightly_listing is None or self.nightly_listing.outage:
            return
        self._others = [each for each in self._per_channel(self.nightly_index) if each.wheels]

        def days(listing: IndexListing) -> int:
            found = {day_of(public(wheel)) for wheel in listing.wheels}
            return sum(day is not None and first <= day <= last for day in found)

        self.nightly_listing = max([self.nightly_listing, *self._others], key=days)

    @cached_property
    def release_listings(self) -> list[IndexListing]:
        if self.release_index == OFF:
            return []
        listings = list(self._per_channel(self.release_index))
        failed = listings[-1].outage or not any(listing.listed for listing in listings)
        if failed and not self._settings.release_index and self.release_index != DEFAULT_INDEX:
            self._progress.say("PyTorch's index lists no releases or did not answer; using PyPI.")
            return [self._listing(DEFAULT_INDEX, "")]
        return listings

    def _rank(self, wheel: Wheel) -> int | None:
        """Lower is better; None is a channel that was ruled out."""
        channel = order(wheel.version).local
        if channel in self.channels:
            return self.channels.index(channel)
        if channel is None:
            return len(self.channels)
        unrunnable = channel.startswith("cu") and self.channels[0].startswith("cu")
        return None if self._override or unrunnable else len(self.channels) + 1 + (channel != "cpu")

    def offers(self, wheels: Iterable[Wheel]) -> Offers:
        """Group by version, keeping the best channel of each."""
        ranked: dict[Version, dict[int, list[Wheel]]] = defaultdict(lambda: defaultdict(list))
        for wheel in wheels:
            if (rank := self._rank(wheel)) is not None:
                ranked[public(wheel)][rank].append(wheel)
        # With a GPU, a newer version is no news if it has only CPU wheels.
        suited = [v for v, ranks in ranked.items() if min(ranks) <= len(self.channels)]
        newest = max(suited if suited and self.channels != ["cpu"] else ranked, default=None)
        return {
            v: ranks[min(ranks)] for v, ranks in sorted(ranked.items()) if newest and v <= newest
        }

    def releases(self) -> Offers:
        wheels = (wheel for listing in self.release_listings for wheel in listing.wheels)
        return self.offers(wheel for wheel in wheels if not public(wheel).is_prerelease)

    def nightlies(self) -> Offers:
        wheels = self.nightly_listing.wheels if self.nightly_listing else []
        chosen = self.offers(wheel for wheel in wheels if day_of(public(wheel)))
        rest = self.offers(w for each in self._others for w in each.wheels if day_of(public(w)))
        low = min(chosen, default=None)
        high = max(chosen, default=None)
        beyond = {v: o for v, o in rest.items() if not (low and high and low <= v <= high)}
        return dict(sorted((beyond | chosen).items()))

    def candidates(self) -> Offers:
        """Release candidates. PyTorch's test index has them under their final version."""
        wheels = [w for each in self.release_listings for w in each.wheels if public(w).pre]
        root, found = re.subn(r"/nightly(?=/|$)", "/test", self.nightly_index)
        listings = self._per_channel(root) if found and is_remote(root) else ()
        for listing in listings:
            if listing.outage:
                raise listing.outage
            for wheel in (w for w in listing.listed if not public(w).is_prerelease):
                version = re.sub(r"(?=\+)|$", "rc0", wheel.version, count=1)
                wheels.append(msgspec.structs.replace(wheel, version=version))
        return self.offers(wheels)

    def indexes_of(self, version: str) -> list[str]:
        """Where packages built for a torch of this version are."""
        index = self.nightly_index if day_of(order(version)) else self.release_index
        return [] if index == OFF else [index.replace("{channel}", order(version).local or "cpu")]

    def suits(self, build: Build) -> bool:
        """Whether it can use this machine's GPU, if there is one."""
        cuda = "cu" + "".join((build.facts.cuda or "").split(".")[:2])
        return self.channels == ["cpu"] or bool(
            {cuda, order(build.version).local} & set(self.channels)
        )

    def may_supply(self, wheel: Wheel) -> bool:
        """Whether a cached wheel is what these sources would give, judged without the network."""
        index = self.nightly_index if day_of(public(wheel)) else self.release_index
        if index == OFF:
            return self._rank(wheel) is not None
        roots = {index.replace("{channel}", channel) for channel in self.channels}
        if not self._settings.release_index and not day_of(public(wheel)) and not self._override:
            roots |= {DEFAULT_INDEX, *(f"{PYTORCH}/{channel}" for channel in self.channels)}
        return wheel.index in roots and self._rank(wheel) is not None


def with_python(
    offers: Sequence[list[Wheel]], wanted: str | None, installed: Callable[[], set[str]]
) -> list[Wheel]:
    """One wheel of each offer, all for one Python wherever there is one that they share."""
    # Like pip and uv, take the highest build tag, as in torch-2.10.0-3-cp311-...
    ordered = [sorted(offer, key=lambda w: parse_wheel_filename(w.filename)[2]) for offer in offers]
    supported = [{p: w for w in offer for p in pythons(w.filename)} for offer in ordered]
    coverage = Counter(python for each in supported for python in each)
    first = wanted or THIS_PYTHON
    present = set() if coverage[first] == len(offers) else installed()

    def preference(python: str) -> tuple[object, ...]:
        distance = int(python[2:]) - int(first[2:])
        return (
            python != wanted,
            -coverage[python],
            python != first,
            python not in present,
            abs(distance),
            -distance,
        )

    chosen = [min(each, key=preference) for each in supported]
    return [
        msgspec.structs.replace(each[p], python=p)
        for each, p in zip(supported, chosen, strict=True)
    ]
