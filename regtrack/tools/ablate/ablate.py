"""`regtrack ablate`: choose the build, climb the ladder on it, and store the answer."""

from dataclasses import replace

from regtrack.support.budget import Budget
from regtrack.tools.ablate import steps
from regtrack.tools.ablate.ladder import Ladder
from regtrack.tools.ablate.options import AblateOptions
from regtrack.tools.ablate.result import Ablation
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.evidence.experiments import Experimenter
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.options import word
from regtrack.tracker.model.repro import Repro


def ablation_on(
    bench: Bench, build: Build, subject: Subject, budget: Budget, *, settings: bool = False
) -> Ablation:
    """With `settings`, it also tries those that may work around the bug."""
    request = replace(subject.request, device=bench.trials.device_for(build, subject.request))
    experimenter = Experimenter(bench.trials, budget, build, subject.signature)
    return steps.ablate(Ladder(experimenter, bench.progress, request), settings=settings)


def ablate(
    bench: Bench, repro: Repro, options: AblateOptions, *, settings: bool = True
) -> Ablation:
    budget = Budget(options["budget"])
    torch = word(options.get("torch"))
    subject = bench.requests.subject(repro, options, [torch])
    with bench.provider.use(bench.known_builds.failing(subject, torch)) as build:
        found = ablation_on(bench, build, subject, budget, settings=settings)
    bench.trials.keep_finding("ablate", *subject, found)
    return found
