"""Builds on which a repro is known to fail or pass, from its stored results."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from regtrack.model.build import Candidate, public
from regtrack.model.names import order
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import settle
from regtrack.support.errors import InputError, OutageError
from regtrack.trials.finder import Finder


class KnownBuilds:
    def __init__(
        self, finder: Finder, trials: Sequence[Trial], signature: Signature | None
    ) -> None:
        self._finder = finder
        builds: dict[tuple[str, str], list[Trial]] = defaultdict(list)
        for trial in sorted(
            (t for t in trials if not t.build.overlay), key=lambda t: order(t.build.version)
        ):
            builds[trial.build.version, trial.build.key].append(trial)
        self._states = {
            build: settle([t.sample(signature) for t in ran]).outcome
            for build, ran in builds.items()
        }

    def _first(self, builds: Sequence[tuple[str, str]]) -> list[Candidate]:
        cache = self._finder.provider.cache
        installed = {b.key: b.wheel or b for b in (*cache.builds(), *cache.registered())}
        for version, key in builds:
            with suppress(InputError, OutageError):
                return [installed.get(key) or self._finder.one(version)]
        return []

    def failing(self) -> Candidate:
        """The newest with the bug, or else the default build."""
        for found in self._first(
            [build for build, state in self._states.items() if state == "bug"][::-1]
        ):
            self._finder.progress.say(f"Using torch {found.version}, the newest with a stored bug.")
            return found
        return self._finder.one(None)

    def passing(self, failing: Candidate) -> list[Candidate]:
        """The nearest on each side."""
        passes = [build for build, state in self._states.items() if state == "pass"]
        older = [build for build in passes if order(build[0]) < public(failing)]
        return self._first([build for build in passes if build not in older]) + self._first(
            older[::-1]
        )
