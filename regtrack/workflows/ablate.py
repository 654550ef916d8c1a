"""`regtrack ablate`: choose the build, climb the ladder on it, and store the answer."""

from dataclasses import dataclass, replace

from regtrack.builds.provider import Provider
from regtrack.explaining.ablation import ablate
from regtrack.explaining.ladder import Ladder
from regtrack.model.build import Build
from regtrack.model.options import TrialOptions
from regtrack.model.repro import Repro
from regtrack.model.results.findings import Ablation
from regtrack.support.budget import Budget
from regtrack.support.progress import Progress
from regtrack.trials.known_builds import KnownBuilds
from regtrack.trials.requests import Requests, Subject
from regtrack.trials.trials import Trials


@dataclass(frozen=True)
class Ablator:
    """Names the lowest layer at which a repro fails on one build."""

    requests: Requests
    known: KnownBuilds
    provider: Provider
    trials: Trials
    progress: Progress

    def ablate(
        self,
        repro: Repro,
        torch: str | None,
        budget: Budget,
        options: TrialOptions,
        *,
        settings: bool = True,
    ) -> Ablation:
        """With `settings`, it also tries those that may work around the bug."""
        subject = self.requests.subject(repro, options, [torch])
        with self.provider.use(self.known.failing(subject, torch)) as build:
            return self.on(build, subject, budget, settings=settings)

    def on(self, build: Build, subject: Subject, budget: Budget, *, settings: bool) -> Ablation:
        found = ablate(self._ladder(build, subject, budget), settings=settings)
        self.trials.keep_finding("ablate", *subject, found)
        return found

    def clues(self, build: Build, subject: Subject, budget: Budget) -> Ablation:
        """For another search, which may have changed the script. So it is not stored."""
        return ablate(self._ladder(build, subject, budget), settings=False)

    def _ladder(self, build: Build, subject: Subject, budget: Budget) -> Ladder:
        request = replace(subject.request, device=self.trials.device_for(build, subject.request))
        return Ladder(self.trials, self.progress, budget, build, request, subject.signature)
