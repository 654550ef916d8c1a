"""The axes of builds. Releases branch off main, so releases and nightlies are two."""

from collections.abc import Callable
from datetime import date
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from regtrack.support.errors import InputError
from regtrack.tracker.bisect.axis import Axis
from regtrack.tracker.builds.index import pythons
from regtrack.tracker.builds.resolver import Resolver, last_patches
from regtrack.tracker.builds.sources import Offers
from regtrack.tracker.model.build import Build, Candidate, Wheel, public
from regtrack.tracker.model.names import Name, Nightly, day_of, minor

_MINORS = 8  # how far back a search goes by default: each release is a large download

Offer = list[Wheel] | Build  # the wheels of one version, or a build that is already fixed


def _version(offer: Offer) -> Version:
    return public(offer if isinstance(offer, Build) else offer[0])


def is_nightly(candidate: Candidate) -> bool:
    return day_of(public(candidate)) is not None


class Timeline:
    """The releases and nightlies that can be had from `start` to `end`, as axes."""

    def __init__(
        self, resolver: Resolver, start: Name | Build | None, end: Name | Build | None
    ) -> None:
        self._resolver = resolver
        self._start = start
        self._end = end
        self._sources = resolver.sources(*(n for n in (start, end) if not isinstance(n, Build)))
        self.notes: list[str] = []

    @cached_property
    def no_nightlies(self) -> str:
        """Why nightlies that were not named cannot be used, or an empty string."""
        listing = self._sources.nightly_listing
        if listing is None:
            return "the nightly index is off"
        if listing.outage and not any(
            isinstance(name, Nightly) for name in (self._start, self._end)
        ):
            return "the nightly index is unreachable"
        if not self._resolver.offers(self._sources, nightly=True):
            return "the nightly index lists none for this machine"
        return ""

    def _nightlies(self, floor: Version | None = None) -> Offers:
        listing = self._sources.nightly_listing
        if self.no_nightlies or listing is None:
            return {}
        if floor:
            listing.reach_back(floor, self._resolver.python)
        return self._sources.nightlies()

    def _named(self, name: Name | Build, *, is_start: bool) -> Offer:
        if isinstance(name, Build | Path):
            found = name if isinstance(name, Build) else self._resolver.one(name)
            return found if isinstance(found, Build) else [found]
        try:
            offer = self._resolver.offer(name)
        except InputError:
            if not isinstance(name, Nightly) or name.day is None or name.version:
                raise
            offers = self._nightlies()
            inside = [v for v in offers if ((day_of(v) or name.day) > name.day) == is_start]
            if not inside:
                raise
            version = inside[0 if is_start else -1]
            self.notes.append(f"No nightly of {name.day} can be had; the range stops at {version}.")
            return offers[version]
        # The cache may have answered with its one Python; the range may need another.
        listed = self._nightlies() if isinstance(name, Nightly) else self._releases
        return listed.get(_version(offer), offer)

    @cached_property
    def _releases(self) -> Offers:
        return self._resolver.offers(self._sources, nightly=False)

    def _ends(self) -> tuple[Offer, Offer]:
        first = self._named(self._start, is_start=True) if self._start else None
        if self._end:
            last = self._named(self._end, is_start=False)
        else:
            from_nightly = first and day_of(_version(first)) and self._nightlies()
            offers = from_nightly or {**self._releases, **self._nightlies()}
            if not offers:
                tip = (
                    "Check REGTRACK_RELEASE_INDEX and REGTRACK_NIGHTLY_INDEX, or give --start and"
                    " --end."
                )
                raise InputError("There are no builds to search.", tip)
            last = offers[max(offers)]
        if first is None:
            recent = last_patches([v for v in self._releases if v <= _version(last)])[-_MINORS:]
            if recent:
                first = self._releases[recent[0]]
            else:
                first = next(iter(self._nightlies().values()), last)
        own = any(isinstance(name, Build | Path) for name in (self._start, self._end))
        is_reversed = _version(first) > _version(last)
        if first == last or is_reversed or (_version(first) == _version(last) and not own):
            cause = f"The start, {_version(first)}, is not older than the end, {_version(last)}."
            raise InputError(cause, "Give the older build as --start and the newer as --end.")
        return first, last

    def _of_one_channel(self, first: Offer, last: Offer) -> tuple[Offer, Offer]:
        """Both ends from the channel that covers most of the days between them."""
        self._sources.cover(*(day_of(_version(end)) or date.max for end in (first, last)))
        offers = self._nightlies()
        named = zip((first, last), (self._start, self._end), strict=True)
        first, last = (
            end if isinstance(name, Build | Path) else offers.get(_version(end), end)
            for end, name in named
        )
        return first, last

    def _line(self, offers: list[Offer]) -> list[Candidate]:
        wheels = self._resolver.choose([offer for offer in offers if isinstance(offer, list)])
        if len(used := sorted({wheel.python for wheel in wheels})) > 1:
            self.notes.append(f"No one Python runs the whole range; it uses {' and '.join(used)}.")
        return [offer if isinstance(offer, Build) else wheels.pop(0) for offer in offers]

    @cached_property
    def main(self) -> Axis:
        """From the start to the end: by releases, unless both are nightlies."""
        first, last = self._ends()
        low = _version(first)
        high = _version(last)
        by_nightlies = day_of(low) and day_of(high)
        if by_nightlies:
            first, last = self._of_one_channel(first, last)
        offers = self._nightlies(low) if by_nightlies else self._releases
        builds = self._line([first, *(o for v, o in offers.items() if low < v < high), last])
        if by_nightlies:
            return Axis.of_builds("nightly", builds)
        marks = set(last_patches([public(build) for build in builds if not is_nightly(build)]))
        landmarks = [place for place, build in enumerate(builds) if public(build) in marks]
        return Axis.of_builds("release", builds, landmarks)

    def _window(
        self,
        before: Candidate,
        after: Candidate,
        floor: Version | None,
        keep: Callable[[Version], bool],
    ) -> Axis:
        """The nightlies that `keep` accepts, for the Python of `after` if all have a wheel."""
        offers = [offer for version, offer in self._nightlies(floor).items() if keep(version)]
        python = getattr(after, "python", "")
        suited = [[w for w in offer if python in pythons(w.filename)] for offer in offers]
        builds = self._line([*(suited if all(suited) else offers)])
        # A nightly at either end stays as it is, so that its trials count again.
        if is_nightly(before):
            builds.insert(0, before)
        if is_nightly(after):
            builds.append(after)
        return Axis.of_builds("nightly", builds)

    def nightlies_between(
        self, before: Candidate, after: Candidate, *, cherry_picked: bool = False
    ) -> Axis:
        """Main, from where `before` branched off to where `after` did.

        With `cherry_picked`, on through the next cycle: a release also takes changes that
        landed on main after its branch was cut.
        """
        low = public(before)
        high = public(after)
        if cherry_picked:
            high = Version(f"{high.major}.{high.minor + 1}.0")
        self._sources.cover(day_of(low) or date.min, day_of(high) or date.max)
        older = [v for v in self._nightlies(low) if v < low and minor(v) == minor(low)]
        cut = [] if is_nightly(before) else older[-1:]
        return self._window(before, after, None, lambda v: low < v < high or v in cut)

    def listed_nightlies(self) -> Axis:
        """Those within the range that the index lists or has listed."""
        first = self.main.first.build
        last = self.main.last.build
        return self._window(first, last, None, lambda v: public(first) < v < public(last))
