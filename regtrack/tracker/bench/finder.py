"""Finding the builds that a user names.

With --repo one may be a commit, which is its Python tree over a neighbouring build's binaries.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.support.text import counted
from regtrack.tracker.builds.interpreter import active_interpreter
from regtrack.tracker.builds.overlay import overlaid
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.builds.resolver import Resolver
from regtrack.tracker.model.bisection import Side
from regtrack.tracker.model.build import Build, Candidate, Wheel
from regtrack.tracker.model.names import Name, day_of, minor, parse_name, parse_selection
from regtrack.tracker.model.sourcetree import needs_rebuild

if TYPE_CHECKING:
    from regtrack.tracker.upstream.checkout import Checkout

_NEIGHBOURS = 3  # nightlies that are tried for their binaries
_LIKE_A_COMMIT = re.compile(r"pr:\d+|[0-9a-f]{7,40}|(viable|trunk)/.*")


def at_commit(checkout: "Checkout", build: Build, sha: str) -> Build:
    """The build's binaries under the Python tree of another commit."""
    laid = overlaid(build, checkout.changes(build.facts.git or "", sha), sha[:12], sha)
    return msgspec.structs.replace(laid, facts=msgspec.structs.replace(build.facts, git=sha))


class Finder:
    """Turns what a user calls a build into a wheel to install, or a build that is ready."""

    def __init__(
        self,
        resolver: Resolver,
        provider: Provider,
        progress: Progress,
        checkout: "Checkout | None" = None,
    ) -> None:
        self._resolver = resolver
        self._provider = provider
        self._progress = progress
        self._checkout = checkout

    def _nightlies_near(self, checkout: "Checkout", sha: str) -> list[list[Wheel]]:
        """The first that hold the commit, or else the last before it."""
        base = checkout.on_main(sha, sha[:12])
        if not checkout.nightlies():
            return []
        later = {base, *(entry.sha for entry in checkout.log(f"{base}..{checkout.main}"))}
        offers = self._resolver.offers(self._resolver.sources(), nightly=True)
        by_day = {str(day_of(version)): offer for version, offer in offers.items()}
        known = [(by_day[day], main) for day, main in checkout.nightlies() if day in by_day]
        holding = [offer for offer, main in known if main in later]
        return (holding or [offer for offer, _ in reversed(known)])[:_NEIGHBOURS]

    def _release_near(self, checkout: "Checkout", sha: str) -> list[list[Wheel]]:
        """The newest that is no later than the commit's own version."""
        found = re.match(r"(\d+)\.(\d+)", checkout.read(sha, "version.txt"))
        if not found:
            return []
        releases = self._resolver.offers(self._resolver.sources(), nightly=False)
        own = int(found[1]), int(found[2])
        return [offer for version, offer in releases.items() if minor(version) <= own][-1:]

    def _commit_build(self, checkout: "Checkout", ref: str) -> Build:
        sha = checkout.resolve(ref)
        offers = self._nightlies_near(checkout, sha) or self._release_near(checkout, sha)
        candidates: Sequence[Candidate] = self._resolver.choose(offers)
        for candidate in candidates or [self._resolver.default()]:
            try:
                with self._provider.use(candidate, retry=False) as build:
                    self._tell_of_laying(checkout, build, sha)
                    return at_commit(checkout, build, sha)
            except UnusableBuildError as error:
                self._progress.say(str(error))
        cause = f"No build near {ref} can lend its binaries."
        raise UnusableBuildError(cause, "Try another commit.")

    def _tell_of_laying(self, checkout: "Checkout", build: Build, sha: str) -> None:
        base = checkout.on_main(build.facts.git, build.version)
        between = checkout.log(f"{base}...{sha}", files=True)
        message = f"Laying {sha[:12]} over the binaries of {build.version}"
        if compiled := sum(any(map(needs_rebuild, entry.files)) for entry in between):
            message += f"; {counted(compiled, 'commit')} between them changed compiled code"
        self._progress.say(message)

    def _as_commit(self, text: str) -> Build | None:
        """The build of a commit, or None if the text is the name of another kind of build."""
        try:
            if text.strip().lower() != "installed":
                parse_selection(text)
        except InputError as error:
            if self._checkout:
                return self._commit_build(self._checkout, text)
            if _LIKE_A_COMMIT.fullmatch(text) and not text.isdigit():
                tip = "Add --repo PYTORCH_CHECKOUT."
                raise InputError(f"{text} looks like a commit.", tip) from error
            raise
        return None

    def bound(self, text: str | None) -> Name | Build | None:
        """One end of a range."""
        if text is None:
            return None
        return self._as_commit(text) or parse_name(text)

    def many(self, texts: Sequence[str], *, own_only: bool = False) -> list[Candidate]:
        """With `own_only` the default is the active environment's torch or nothing."""
        if own_only and not texts and not active_interpreter(self._resolver.settings.home):
            cause = "The active environment has no torch."
            raise UnusableBuildError(cause, "Build it, or give --torch.")
        commits = {text: build for text in texts if (build := self._as_commit(text))}
        names = [text for text in texts if text not in commits]
        found = self._resolver.many(names) if names or not commits else []
        return [*found, *commits.values()]

    def one(self, text: str | None) -> Candidate:
        candidate, *others = self.many([text] if text else [])
        if others:
            raise InputError(f"{text} is more than one build.", "Name just one.")
        return candidate

    @contextmanager
    def opened(self, side: Side) -> Iterator[Build]:
        """One side of a stored transition, ready to run."""
        candidate = side.wheel or self._resolver.one(Path(side.interpreter))
        with self._provider.use(candidate) as build:
            if not side.overlay:
                yield build
            elif self._checkout and side.git:
                yield at_commit(self._checkout, build, side.git)
            else:
                cause = "That bisection was between commits."
                raise InputError(cause, "Add --repo PYTORCH_CHECKOUT.")
