"""Builds on which a repro is known to fail or pass, from its stored trials."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from regtrack.support.errors import InputError, OutageError
from regtrack.support.progress import Progress
from regtrack.tracker.bench.finder import Finder
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.builds.cache import Cache
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.evidence.verdict import settle
from regtrack.tracker.model.build import Candidate, public
from regtrack.tracker.model.names import order
from regtrack.tracker.model.sample import Sample
from regtrack.tracker.model.trial import BuildInfo


@dataclass(frozen=True)
class KnownBuilds:
    """Chooses builds for a command that was not told which to use."""

    trials: Trials
    finder: Finder
    cache: Cache
    progress: Progress

    def _with_outcome(self, subject: Subject, outcome: str) -> list[BuildInfo]:
        """The stock builds with this verdict, oldest first."""
        request = subject.request
        devices = ("cpu", "cuda") if request.device == "auto" else (request.device,)
        samples: dict[BuildInfo, list[Sample]] = defaultdict(list)
        for device in devices:
            for trial in self.trials.history(replace(request, device=device)):
                if trial.build.is_stock:
                    samples[trial.build].append(trial.sample(subject.signature))
        builds = [build for build, each in samples.items() if settle(each).outcome == outcome]
        return sorted(builds, key=lambda build: order(build.version))

    def _first_to_be_had(self, builds: Iterable[BuildInfo]) -> Candidate | None:
        installed = {b.key: b.wheel or b for b in (*self.cache.builds(), *self.cache.registered())}
        for build in builds:
            with suppress(InputError, OutageError):
                return installed.get(build.key) or self.finder.one(build.version)
        return None

    def failing(self, subject: Subject, named: str | None) -> Candidate:
        """The one that was named, or the newest with the bug, or else the default build."""
        if named:
            return self.finder.one(named)
        found = self._first_to_be_had(reversed(self._with_outcome(subject, "bug")))
        if found is None:
            return self.finder.one(None)
        self.progress.say(f"Using torch {found.version}, the newest with a stored bug.")
        return found

    def passing(self, subject: Subject, failing: Candidate) -> list[Candidate]:
        """The nearest that passes on each side, the newer first."""
        passes = self._with_outcome(subject, "pass")
        older = [build for build in passes if order(build.version) < public(failing)]
        newer = [build for build in passes if build not in older]
        nearest = self._first_to_be_had(newer), self._first_to_be_had(reversed(older))
        return [candidate for candidate in nearest if candidate]
