"""Finding the builds that a user names. With --repo one may be a commit,
which is its Python tree over a neighbouring build's binaries.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from regtrack.builds.interpreter import active_interpreter
from regtrack.builds.overlay import overlaid
from regtrack.builds.provider import Provider
from regtrack.builds.resolver import Resolver
from regtrack.model.build import Build, Candidate
from regtrack.model.names import Name, day_of, minor, parse_name, parse_selection
from regtrack.model.results.bisection import Side
from regtrack.model.sourcetree import needs_rebuild
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.support.text import counted

if TYPE_CHECKING:
    from regtrack.upstream.checkout import Checkout


def at_commit(checkout: "Checkout", build: Build, sha: str) -> Build:
    laid = overlaid(build, checkout.changes(build.facts.git or "", sha), sha[:12], sha)
    return msgspec.structs.replace(laid, facts=msgspec.structs.replace(build.facts, git=sha))


@dataclass
class Finder:
    """From what a user calls a build to a candidate."""

    resolver: Resolver
    provider: Provider
    progress: Progress
    checkout: "Checkout | None" = None

    def _neighbours(self, checkout: "Checkout", sha: str) -> list[Candidate]:
        """The first nightlies that hold the commit, else the last before it, else its release."""
        resolver, sources = self.resolver, self.resolver.sources()
        base = checkout.on_main(sha, sha[:12])
        later = {base, *(entry.sha for entry in checkout.log(f"{base}..{checkout.main}"))}
        nightlies = resolver.offers(sources, nightly=True) if checkout.nightlies() else {}
        by_day = {str(day_of(version)): offer for version, offer in nightlies.items()}
        known = [
            (by_day[day], main in later) for day, main in checkout.nightlies() if day in by_day
        ]
        offers = [offer for offer, holds in known if holds][:3] or [
            offer for offer, _ in known[:-4:-1]
        ]
        if not offers and (found := re.match(r"(\d+)\.(\d+)", checkout.read(sha, "version.txt"))):
            releases = resolver.offers(sources, nightly=False)
            offers = [o for v, o in releases.items() if minor(v) <= (int(found[1]), int(found[2]))][
                -1:
            ]
        return [*resolver.choose(offers)] or [resolver.default()]

    def _commit_build(self, checkout: "Checkout", ref: str) -> Build:
        sha = checkout.resolve(ref)
        for candidate in self._neighbours(checkout, sha):
            try:
                with self.provider.use(candidate, retry=False) as build:
                    base = checkout.on_main(build.facts.git, build.version)
                    between = checkout.log(f"{base}...{sha}", files=True)
                    compiled = sum(any(map(needs_rebuild, entry.files)) for entry in between)
                    caveat = (
                        f"; {counted(compiled, 'commit')} between them changed compiled code"
                        * bool(compiled)
                    )
                    self.progress.say(
                        f"Laying {sha[:12]} over the binaries of {build.version}{caveat}"
                    )
                    return at_commit(checkout, build, sha)
            except UnusableBuildError as error:
                self.progress.say(str(error))
        raise UnusableBuildError(
            f"No build near {ref} can lend its binaries.", "Try another commit."
        )

    def _is_commit(self, text: str) -> bool:
        try:
            return text.strip().lower() != "installed" and not parse_selection(text)
        except InputError as error:
            if self.checkout:
                return True
            if (
                re.fullmatch(r"pr:\d+|[0-9a-f]{7,40}|(viable|trunk)/.*", text)
                and not text.isdigit()
            ):
                raise InputError(
                    f"{text} looks like a commit.", "Add --repo PYTORCH_CHECKOUT."
                ) from error
            raise

    def bound(self, text: str | None) -> Name | Build | None:
        if text is None:
            return None
        return (
            self._commit_build(self.checkout, text)
            if self._is_commit(text) and self.checkout
            else parse_name(text)
        )

    def many(self, texts: Sequence[str], *, own_only: bool = False) -> list[Candidate]:
        """With `own_only` the default is the active environment's torch or nothing."""
        if own_only and not texts and not active_interpreter(self.resolver.settings.home):
            raise UnusableBuildError(
                "The active environment has no torch.", "Build it, or give --torch."
            )
        commits = [text for text in texts if self._is_commit(text)]
        names = [text for text in texts if text not in commits]
        found = self.resolver.many(names) if names or not commits else []
        return [
            *found,
            *(self._commit_build(self.checkout, text) for text in commits if self.checkout),
        ]

    def one(self, text: str | None) -> Candidate:
        candidate, *others = self.many([text] if text else [])
        if others:
            raise InputError(f"{text} is more than one build.", "Name just one.")
        return candidate

    def side(self, side: Side) -> Candidate:
        return side.wheel or self.resolver.one(Path(side.interpreter))

    @contextmanager
    def opened(self, side: Side) -> Iterator[Build]:
        with self.provider.use(self.side(side)) as build:
            if not side.overlay:
                yield build
            elif self.checkout and side.git:
                yield at_commit(self.checkout, build, side.git)
            else:
                raise InputError(
                    "That bisection was between commits.", "Add --repo PYTORCH_CHECKOUT."
                )
