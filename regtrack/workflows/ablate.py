"""`regtrack ablate`"""

from dataclasses import dataclass

from regtrack.builds.provider import Provider
from regtrack.explaining.ablation import ablate
from regtrack.model.options import TrialOptions
from regtrack.model.repro import Repro
from regtrack.model.results.findings import Ablation
from regtrack.support.progress import Progress
from regtrack.trials.known_builds import KnownBuilds
from regtrack.trials.requests import Requests
from regtrack.trials.trials import Trials


@dataclass(frozen=True)
class Ablator:
    """Names the lowest layer that fails on one build, and stores the answer."""

    requests: Requests
    known: KnownBuilds
    provider: Provider
    trials: Trials
    progress: Progress

    def ablate(self, repro: Repro, torch: str | None, options: TrialOptions) -> Ablation:
        subject = self.requests.subject(repro, options, [torch])
        with self.provider.use(self.known.failing(subject, torch)) as build:
            found = ablate(self.trials, self.progress, build, *subject)
        self.trials.keep_finding("ablate", *subject, found)
        return found
