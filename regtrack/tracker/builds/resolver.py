"""From the names that users give to candidates."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

from packaging.version import Version

from regtrack.support.errors import InputError, OutageError
from regtrack.support.progress import Progress
from regtrack.support.settings import OFF, Settings
from regtrack.tracker.builds.cache import Cache
from regtrack.tracker.builds.channels import USUAL_CUDA, why_held_back
from regtrack.tracker.builds.index import THIS_PYTHON, is_remote, local_wheel
from regtrack.tracker.builds.interpreter import active_interpreter, interpreter_at, own_build
from regtrack.tracker.builds.listings import IndexListing
from regtrack.tracker.builds.sources import Offers, Sources, with_python
from regtrack.tracker.builds.uv import installed_pythons
from regtrack.tracker.model.build import Build, Candidate, Wheel, public
from regtrack.tracker.model.machine import Gpu, Hardware
from regtrack.tracker.model.names import (
    Name,
    Nightly,
    Release,
    Span,
    day_of,
    minor,
    order,
    parse_selection,
)

_WITHOUT_GPU = "--device cpu and cuda-sim can take them."


def _fits(name: Release | Nightly, version: Version) -> bool:
    if isinstance(name, Nightly):
        exact = not name.version or Version(name.version.public) == version
        return exact and day_of(version) is not None and name.day in (None, day_of(version))
    if name.candidate:
        wanted = name.version or version
        numbered = version.pre in (wanted.pre, ("rc", 0)) or wanted.pre is None
        return (
            bool(version.pre)
            and numbered
            and version.release[: len(wanted.release)] == wanted.release
        )
    if name.version is None or len(name.version.release) == 2:
        return not version.is_prerelease and (
            not name.version or minor(name.version) == minor(version)
        )
    return Version(name.version.public) == version


def _is_exact(name: Release | Nightly) -> bool:
    if isinstance(name, Nightly):
        return name.day is not None
    return name.version is not None and len(name.version.release) > 2


def last_patches(versions: Sequence[Version]) -> list[Version]:
    return list({minor(version): version for version in sorted(versions)}.values())


def _covers(span: Span, version: Version) -> bool:
    first = span.first
    last = span.last
    if isinstance(first, Nightly) and isinstance(last, Nightly):
        return (first.day or date.max) <= (day_of(version) or date.min) <= (last.day or date.max)
    low, high = (end.version or Version("99") for end in (first, last))
    return (
        not version.is_prerelease and low <= version and (version <= high or _fits(last, version))
    )


def _called(builds: list[Build], name: Name | Span) -> list[Build]:
    if isinstance(name, Path):
        return []
    if isinstance(name, Span):
        return [build for build in builds if _covers(name, public(build))]
    channel = name.version and name.version.local
    fitting = [build for build in builds if _fits(name, public(build))]
    found = [build for build in fitting if channel in (None, order(build.version).local)]
    return found if _is_exact(name) or name.version else found[-1:]


def matching(cache: Cache, text: str) -> list[Build]:
    """The cached or registered builds that a path, a name or a range covers. Asks no index."""
    builds = [*cache.builds(), *cache.registered()]
    if text.strip().lower() == "installed":
        return builds
    path = Path(os.path.expanduser(text)).absolute()
    of_wheel = [build for build in builds if build.wheel and build.wheel.url == str(path)]
    of_interpreter = [build for build in builds if build.interpreter == interpreter_at(path)]
    found = of_wheel or of_interpreter or _called(builds, parse_selection(text))
    if not found:
        cause = f"No cached or registered build is {text}."
        raise InputError(cause, "`regtrack builds list` shows them.")
    return found


class Resolver:
    """Turns a name such as 2.12 or nightly into the wheel or interpreter that it means."""

    def __init__(
        self, settings: Settings, progress: Progress, hardware: Callable[[], Hardware]
    ) -> None:
        self.settings = settings
        self._progress = progress
        self._hardware = hardware
        self._cache = Cache(settings.home)
        self._sources: dict[str | None, Sources] = {}
        self._warned: set[str] = set()
        self.python = settings.python or THIS_PYTHON

    def _choose_for(self, hardware: Hardware) -> None:
        self._hardware = lambda: hardware
        self._sources.clear()

    def use_cuda_wheels(self, capability: int) -> None:
        """From here on, choose wheels as on a machine with such a card and a current driver."""
        if self._hardware().gpus and not why_held_back(self._hardware()):
            return
        self._choose_for(Hardware((Gpu("0", "", "", capability=capability),), cuda=USUAL_CUDA))
        self._progress.say("cuda-sim takes CUDA wheels. Each that is not cached needs about 5 GB.")

    def use_any_wheels(self) -> None:
        """From here on trials need no GPU, so an old driver is no reason to take an old torch."""
        if why_held_back(self._hardware()):
            self._choose_for(Hardware())

    def out_of_reach(self, *, nightly: bool) -> str:
        """A sentence on the newer builds that the GPU cannot run. Empty if there are none."""
        why = "" if self.settings.channel else why_held_back(self._hardware())
        if not why:
            return ""
        on_cpu = Sources(self.settings, Progress(), Hardware)
        ours, theirs = (
            max(each.nightlies() if nightly else each.releases(), default=Version("0"))
            for each in (self.sources(), on_cpu)
        )
        if theirs <= ours:
            return ""
        return f"Builds after {ours}, up to {theirs}, have no wheel for this GPU: {why}."

    def _warn(self, text: str) -> None:
        if text and text not in self._warned:
            self._warned.add(text)
            self._progress.say(f"warning: {text} {_WITHOUT_GPU}")

    def sources(self, *names: Name | None) -> Sources:
        """The sources for these names: a full version such as 2.12.1+cpu chooses its channel."""
        versions = (name.version for name in names if isinstance(name, Release | Nightly))
        channel = next((version.local for version in versions if version and version.local), None)
        if channel not in self._sources:
            self._sources[channel] = Sources(self.settings, self._progress, self._hardware, channel)
        return self._sources[channel]

    def choose(self, offers: Sequence[list[Wheel]]) -> list[Wheel]:
        wanted = self.settings.python
        wheels = with_python(offers, wanted, lambda: installed_pythons(self.settings.home))
        for wheel in wheels:
            if wanted and wheel.python != wanted:
                cause = f"torch {wheel.version} has no wheel for Python {wanted} on this machine."
                raise InputError(
                    cause, f"Use --python {wheel.python}, or leave the choice to regtrack."
                )
        return wheels

    def _cached(self, sources: Sources) -> Offers:
        wheels = [build.wheel for build in self._cache.builds() if build.wheel]
        wanted = self.settings.python
        return sources.offers(
            w for w in wheels if sources.may_supply(w) and wanted in (None, w.python)
        )

    def _check(self, listings: Sequence[IndexListing | None], fallback: Offers) -> None:
        for listing in listings:
            if listing and listing.outage:
                if not fallback:
                    raise listing.outage
                if listing.root not in self._warned:
                    self._warned.add(listing.root)
                    self._progress.say(f"{listing.outage} Going by what it listed before.")

    def offers(self, sources: Sources, *, nightly: bool) -> Offers:
        """All releases or all nightlies. With that index off, the cached ones."""
        if (sources.nightly_index if nightly else sources.release_index) == OFF:
            cached = self._cached(sources)
            return {v: offer for v, offer in cached.items() if bool(day_of(v)) == nightly}
        offers = sources.nightlies() if nightly else sources.releases()
        self._check([sources.nightly_listing] if nightly else sources.release_listings, offers)
        return offers

    def offer(self, name: Release | Nightly) -> list[Wheel]:
        sources = self.sources(name)
        nightly = isinstance(name, Nightly)
        if isinstance(name, Release) and name.candidate:
            return self._candidate(name, sources)
        if _is_exact(name):  # a cached build needs no network
            for version, offer in reversed(self._cached(sources).items()):
                if _fits(name, version) and is_remote(offer[0].index):
                    return offer
        if isinstance(name, Nightly) and name.day and sources.nightly_listing:
            if name.day not in map(day_of, sources.nightlies()):
                sources.cover(name.day, name.day)
            sources.nightly_listing.look_for(name.day, self.python)
        offers = self.offers(sources, nightly=nightly)
        fitting = [version for version in offers if _fits(name, version)]
        listings = [sources.nightly_listing] if nightly else sources.release_listings
        if outage := next((each.outage for each in listings if each and each.outage), None):
            fitting = [version for version in fitting if version in self._cached(sources)]
            if not fitting:
                raise outage
        if not fitting:
            raise self._unknown(name, sources, list(offers))
        if not (name.version or _is_exact(name)):
            self._warn(self.out_of_reach(nightly=nightly))
        return offers[fitting[-1]]

    def _candidate(self, name: Release, sources: Sources) -> list[Wheel]:
        offers = sources.candidates()
        if fitting := [version for version in offers if _fits(name, version)]:
            return offers[fitting[-1]]
        tip = "PyTorch's test index lies beside the nightly index, and holds only the latest ones."
        raise InputError(
            f"There is no release candidate {name.version or 'at all'} for this machine.", tip
        )

    def _unknown(
        self, name: Release | Nightly, sources: Sources, known: list[Version]
    ) -> InputError:
        kind = "nightly" if isinstance(name, Nightly) else "release"
        what = " ".join(map(str, filter(None, [kind, name.version or getattr(name, "day", None)])))
        setting = f"REGTRACK_{kind.upper()}_INDEX"
        if getattr(sources, f"{kind}_index") == OFF:
            return InputError(f"No {what} is cached, and that index is off.", f"Unset {setting}.")
        tip = f"Check {setting} and the channel."
        if known and isinstance(name, Nightly) and name.day:
            days = sorted({day for version in known if (day := day_of(version))})
            near = [d for d in days if d <= name.day][-1:] + [d for d in days if d > name.day][:1]
            expired = "It has expired. " if name.day < days[0] else ""
            tip = f"{expired}The nearest: {' and '.join(map(str, near))}."
        elif known:
            tip = f"The newest are {', '.join(map(str, last_patches(known)[-6:]))}."
        if beyond := self.out_of_reach(nightly=isinstance(name, Nightly)):
            tip += f" {beyond} {_WITHOUT_GPU}"
        return InputError(f"There is no {what} for this machine.", tip)

    def one(self, name: Name) -> Candidate:
        if not isinstance(name, Path):
            return self.choose([self.offer(name)])[0]
        if name.suffix != ".whl":
            return own_build(self.settings.home, name)
        if wheel := local_wheel(name):
            return self.choose([[wheel]])[0]
        tip = "Keep the file name that it was published under, and check its platform tag."
        raise InputError(f"{name.name} is not a torch wheel for this machine.", tip)

    def _span(self, span: Span) -> list[Wheel]:
        sources = self.sources(span.first, span.last)
        if isinstance(span.first, Nightly) and isinstance(span.last, Nightly):
            first = span.first.day or date.max
            last = span.last.day or date.max
            sources.cover(first, last)
            if sources.nightly_listing:
                sources.nightly_listing.reach_back(first, self.python)
            offers = self.offers(sources, nightly=True)
            versions = [version for version in offers if _covers(span, version)]
        else:
            low, high = (public(self.offer(end)[0]) for end in (span.first, span.last))
            offers = self.offers(sources, nightly=False)
            versions = last_patches([version for version in offers if low <= version <= high])
        if not versions:
            raise InputError("That range holds no build.", "Write the older end first.")
        return self.choose([offers[version] for version in versions])

    def installed(self) -> list[Candidate]:
        own = [own_build(self.settings.home, Path(b.interpreter)) for b in self._cache.registered()]
        cached = [build.wheel for build in self._cache.builds() if build.wheel]
        if not own and not cached:
            raise InputError("No build is installed.", "Add one with `regtrack builds add stable`.")
        found: list[Candidate] = [*cached, *own]
        return sorted(found, key=public)

    def newest(self) -> Candidate:
        """The newest nightly, or where there is none the newest release."""
        listing = self.sources().nightly_listing
        nightly = listing and not listing.outage and self.sources().nightlies()
        return self.one(Nightly(None) if nightly else Release(None))

    def beyond_newest(self) -> list[str]:
        """For a comment's list of what was not tested."""
        has_nightlies = self.sources().nightly_index != OFF
        beyond = has_nightlies and self.out_of_reach(nightly=True)
        return [*filter(None, [beyond or self.out_of_reach(nightly=False)])]

    def default(self) -> Candidate:
        candidate: Candidate
        sources = self.sources()
        cached = [b.wheel for b in self._cache.builds() if b.wheel and sources.suits(b)]
        if interpreter := active_interpreter(self.settings.home):
            candidate = self.one(interpreter)
            why = f"from the active environment ({interpreter})"
        elif cached:
            candidate = cached[-1]
            why = "the newest cached build"
            with suppress(InputError, OutageError):
                if sources.channels != ["cpu"] and public(new := self.newest()) > public(candidate):
                    candidate = new
                    why = "which is newer than any cached build for this GPU"
        else:
            candidate = self.newest()
            listing = sources.nightly_listing
            state = "off"
            if listing:
                state = "unreachable" if listing.outage else "empty"
            release = f"the newest release (the nightly index is {state})"
            why = "the newest nightly" if day_of(public(candidate)) else release
        self._progress.say(f"Using torch {candidate.version}, {why}. Choose another with --torch.")
        return candidate

    def many(self, texts: Sequence[str]) -> list[Candidate]:
        """What --torch selects, in the order given and without repeats."""
        found: list[Candidate] = []
        for text in texts:
            if text.strip().lower() == "installed":
                found += self.installed()
            elif isinstance(name := parse_selection(text), Span):
                found += self._span(name)
            else:
                found.append(self.one(name))
        return list({candidate.slot: candidate for candidate in found}.values()) or [self.default()]
