"""`regtrack workaround`: ablate, search for changes, and try the fixes and the nearest releases."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, NoAnswerError, OutageError, UnusableBuildError
from regtrack.tools.ablate.ablate import ablation_on
from regtrack.tools.ablate.result import Ablation
from regtrack.tools.workaround.options import WorkaroundOptions
from regtrack.tools.workaround.result import Workarounds
from regtrack.tools.workaround.search import WorkaroundSearch, is_clean_pass, with_eager_oracle
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.builds.resolver import last_patches
from regtrack.tracker.catalog.fixset import select_fixes
from regtrack.tracker.evidence.plain import proofs
from regtrack.tracker.model.build import Build, Candidate, public
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.options import TrialOptions, word
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import FixFile, Request

_MOST_CHANGES = 3
_MOST_RELEASES = 4  # each may be a large download


def workaround(bench: Bench, repro: Repro, options: WorkaroundOptions) -> Workarounds:
    """The smallest changes that let a script run on a build that has its bug."""
    budget = Budget(options["budget"])
    torch = word(options["torch"])
    if repro.test:
        cause = "No code can be put before a single test of a file."
        raise InputError(cause, "`regtrack reduce` makes a script of it; give that.")
    subject = bench.requests.subject(repro, options, [torch])
    with bench.provider.use(bench.known_builds.failing(subject, torch)) as build:
        ablation = ablation_on(bench, build, subject, budget.part(1 / 2))
        bench.trials.keep_finding("ablate", *subject, ablation)
        if ablation.rungs[0].outcome != "bug":
            cause = f"{repro.name} is {ablation.rungs[0].outcome} on torch {build.label}."
            tip = "Give --torch a build that shows the bug, or an --oracle that sees it."
            raise NoAnswerError(cause, tip)
        found = _search(bench, build, subject, ablation, budget, _MOST_CHANGES)
        found.release = _nearest_release(bench, build, subject, ablation, budget)
    return _keep(bench, subject, found, budget)


def first_workaround(
    bench: Bench, ablation: Ablation, repro: Repro, budget: Budget, options: TrialOptions
) -> Workarounds:
    """For a triage, which has its ablation, and knows the other releases: one change."""
    subject = bench.requests.subject(repro, options)
    with bench.provider.use(bench.known_builds.failing(subject, None)) as build:
        return _keep(bench, subject, _search(bench, build, subject, ablation, budget, 1), budget)


def _keep(bench: Bench, subject: Subject, found: Workarounds, budget: Budget) -> Workarounds:
    found.ended = budget.ending
    if found.ended != "done":
        found.notes.append("The budget ran out before all workarounds were tried.")
    bench.trials.keep_finding("workaround", *subject, found)
    return found


def _search(
    bench: Bench, build: Build, subject: Subject, ablation: Ablation, budget: Budget, most: int
) -> Workarounds:
    bench.progress.say(f"Looking for workarounds on {build.label}")
    subject = subject._replace(request=replace(subject.request, device=ablation.device))
    search = WorkaroundSearch(bench.trials, bench.progress, budget, build, *subject, ablation)
    changes = search.run(most)
    return Workarounds(
        repro=subject.request.repro.name,
        torch=build.label,
        device=ablation.device,
        layer=ablation.layer,
        workarounds=changes,
        fixes=_curing_fixes(bench, build, subject, ablation.passes, budget),
        release=None,
        ended="done",
        notes=search.notes,
    )


def _passes(bench: Bench, build: Build, subject: Subject, request: Request, passes: int) -> bool:
    """Often enough in new processes, under plain Python and under the eager oracle."""
    first, *others = proofs(request, passes)
    for requests in ([first, with_eager_oracle(others[0])], others[1:]):
        trials = bench.trials.try_out(build, requests)
        if not all(is_clean_pass(trial, subject.signature) for trial in trials):
            return False
    return True


def _curing_fixes(
    bench: Bench, build: Build, subject: Subject, passes: int, budget: Budget
) -> list[str]:
    """All are screened at once in a fork, and then each that the build took is proven."""

    def with_fixes(*fixes: FixFile) -> Request:
        variant = replace(subject.request.variant, fixes=fixes, named=False)
        return replace(subject.request, variant=variant)

    fixes = select_fixes(bench.settings.fixes, ())
    if not budget.allows_more():
        return []
    (screened,) = bench.trials.try_out(build, [with_fixes(*fixes)])
    if judge(screened.failure, subject.signature) != "pass":
        return []
    applied = [fix for fix in fixes if fix.name in screened.applied]
    return [
        fix.name
        for fix in applied
        if budget.allows_more() and _passes(bench, build, subject, with_fixes(fix), passes)
    ]


def _releases_near(bench: Bench, build: Build) -> Iterator[Candidate]:
    """The last patch of each minor release, outwards from the build, the newer first."""
    offers = bench.resolver.offers(bench.resolver.sources(), nightly=False)
    versions = last_patches(list(offers))
    newer = [version for version in versions if version > public(build)]
    older = [version for version in reversed(versions) if version < public(build)]
    for version in filter(None, chain.from_iterable(zip_longest(newer, older))):
        yield from bench.resolver.choose([offers[version]])


def _nearest_release(
    bench: Bench, build: Build, subject: Subject, ablation: Ablation, budget: Budget
) -> str | None:
    request = replace(subject.request, device=ablation.device)
    with suppress(InputError, OutageError):  # without an index there are no others
        known = bench.known_builds.passing(subject, build)
        near = [each for each in known if not public(each).is_prerelease]
        for candidate in islice(chain(near, _releases_near(bench, build)), _MOST_RELEASES):
            if not budget.allows_more():
                break
            with suppress(UnusableBuildError), bench.provider.use(candidate) as other:
                bench.progress.say(f"Trying torch {other.label}")
                if _passes(bench, other, subject, request, ablation.passes):
                    return other.label
    return None
