"""`regtrack workaround`: ablate, search for changes, and try the fixes and the nearest releases."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest

from regtrack.builds.provider import Provider
from regtrack.builds.resolver import Resolver, last_patches
from regtrack.catalog.fixset import select_fixes
from regtrack.explaining.workarounds.search import WorkaroundSearch, with_eager_oracle
from regtrack.model.build import Build, Candidate, public
from regtrack.model.judging import judge
from regtrack.model.options import TrialOptions
from regtrack.model.repro import Repro
from regtrack.model.request import FixFile, Request
from regtrack.model.results.findings import Ablation
from regtrack.model.results.workarounds import Workarounds
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, NoAnswerError, OutageError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.support.settings import Settings
from regtrack.trials.known_builds import KnownBuilds
from regtrack.trials.plain import why_not_plain
from regtrack.trials.requests import Requests, Subject
from regtrack.trials.trials import Trials
from regtrack.workflows.ablate import Ablator

_MOST_CHANGES = 3
_MOST_RELEASES = 4  # each may be a large download


@dataclass(frozen=True)
class WorkaroundFinder:
    """Finds the smallest changes that let a script run on a build that has its bug."""

    settings: Settings
    requests: Requests
    known: KnownBuilds
    resolver: Resolver
    provider: Provider
    ablator: Ablator
    trials: Trials
    progress: Progress

    def find(
        self, repro: Repro, torch: str | None, budget: Budget, options: TrialOptions
    ) -> Workarounds:
        """The whole command."""
        if repro.test:
            cause = "No code can be put before a single test of a file."
            raise InputError(cause, "`regtrack reduce` makes a script of it; give that.")
        subject = self.requests.subject(repro, options, [torch])
        with self.provider.use(self.known.failing(subject, torch)) as build:
            ablation = self.ablator.on(build, subject, Budget(budget.left / 2), settings=False)
            if ablation.rungs[0].outcome != "bug":
                cause = f"{repro.name} is {ablation.rungs[0].outcome} on torch {build.label}."
                tip = "Give --torch a build that shows the bug, or an --oracle that sees it."
                raise NoAnswerError(cause, tip)
            found = self._search(build, subject, ablation, budget, _MOST_CHANGES)
            found.release = self._nearest_release(build, subject, found.device, budget)
        return self._keep(subject, found, budget)

    def after(
        self, ablation: Ablation, repro: Repro, budget: Budget, options: TrialOptions
    ) -> Workarounds:
        """For a triage, which has its ablation, and knows the other releases: one change."""
        subject = self.requests.subject(repro, options)
        with self.provider.use(self.known.failing(subject, None)) as build:
            return self._keep(subject, self._search(build, subject, ablation, budget, 1), budget)

    def _keep(self, subject: Subject, found: Workarounds, budget: Budget) -> Workarounds:
        found.ended = budget.ending
        if found.ended != "done":
            found.notes.append("The budget ran out before all workarounds were tried.")
        self.trials.keep_finding("workaround", *subject, found)
        return found

    def _search(
        self, build: Build, subject: Subject, ablation: Ablation, budget: Budget, most: int
    ) -> Workarounds:
        self.progress.say(f"Looking for workarounds on {build.label}")
        subject = subject._replace(request=replace(subject.request, device=ablation.device))
        search = WorkaroundSearch(self.trials, self.progress, budget, build, *subject, ablation)
        changes = search.run(most)
        return Workarounds(
            repro=subject.request.repro.name,
            torch=build.label,
            device=ablation.device,
            layer=ablation.layer,
            workarounds=changes,
            fixes=self._curing_fixes(build, subject, budget),
            release=None,
            ended="done",
            notes=search.notes,
        )

    def _passes(self, build: Build, subject: Subject, request: Request) -> bool:
        """In a new process under the eager oracle, and in a plain trial too where it can."""
        requests = [with_eager_oracle(replace(request, cold=True))]
        if not why_not_plain(request):
            requests.append(request.as_plain())
        trials = self.trials.try_out(build, requests)
        judged = (judge(t.failure, each) for t in trials for each in (subject.signature, None))
        return set(judged) == {"pass"}

    def _curing_fixes(self, build: Build, subject: Subject, budget: Budget) -> list[str]:
        """All are screened at once in a fork, and then each that the build took is proven."""

        def with_fixes(*fixes: FixFile) -> Request:
            variant = replace(subject.request.variant, fixes=fixes, named=False)
            return replace(subject.request, variant=variant)

        fixes = select_fixes(self.settings.fixes, ())
        if not budget.allows_more():
            return []
        (screened,) = self.trials.try_out(build, [with_fixes(*fixes)])
        if judge(screened.failure, subject.signature) != "pass":
            return []
        applied = [fix for fix in fixes if fix.name in screened.applied]
        return [
            fix.name
            for fix in applied
            if budget.allows_more() and self._passes(build, subject, with_fixes(fix))
        ]

    def _releases_near(self, build: Build) -> Iterator[Candidate]:
        """The last patch of each minor release, outwards from the build, the newer first."""
        offers = self.resolver.offers(self.resolver.sources(), nightly=False)
        versions = last_patches(list(offers))
        newer = [version for version in versions if version > public(build)]
        older = [version for version in reversed(versions) if version < public(build)]
        for version in filter(None, chain.from_iterable(zip_longest(newer, older))):
            yield from self.resolver.choose([offers[version]])

    def _nearest_release(
        self, build: Build, subject: Subject, device: str, budget: Budget
    ) -> str | None:
        request = replace(subject.request, device=device)
        with suppress(InputError, OutageError):  # without an index there are no others
            known = self.known.passing(subject, build)
            near = [each for each in known if not public(each).is_prerelease]
            for candidate in islice(chain(near, self._releases_near(build)), _MOST_RELEASES):
                if not budget.allows_more():
                    break
                with suppress(UnusableBuildError), self.provider.use(candidate) as other:
                    self.progress.say(f"Trying torch {other.label}")
                    if self._passes(other, subject, request):
                        return other.label
        return None
