"""`regtrack workaround`: look for an edit, then for other changes, fixes and releases."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice, zip_longest

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, NoAnswerError, OutageError, UnusableBuildError
from regtrack.tools.ablate.ablate import ablation_on
from regtrack.tools.ablate.result import Ablation
from regtrack.tools.workaround.edits.search import EditSearch
from regtrack.tools.workaround.options import WorkaroundOptions
from regtrack.tools.workaround.result import Workarounds
from regtrack.tools.workaround.search import WorkaroundSearch, is_clean_pass, with_eager_oracle
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.builds.resolver import last_patches
from regtrack.tracker.catalog.fixset import select_fixes
from regtrack.tracker.evidence.plain import proofs
from regtrack.tracker.model.build import Build, Candidate, public
from regtrack.tracker.model.judging import decide, judge
from regtrack.tracker.model.options import TrialOptions, word
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import FixFile, Request

_PASSES = "passes"
_DOES = {"bug": "has the bug", "other": "fails in another way", "skip": "cannot judge it"}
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
        edited = _search_edits(bench, build, subject, budget.part(1 / 2))
        if _is_enough(edited):
            return _keep(bench, subject, edited, budget)
        ablation = ablation_on(bench, build, subject, budget.part(1 / 2))
        bench.trials.keep_finding("ablate", *subject, ablation)
        if ablation.rungs[0].outcome != "bug":
            cause = f"{repro.name} is {ablation.rungs[0].outcome} on torch {build.label}."
            tip = "Give --torch a build that shows the bug, or an --oracle that sees it."
            raise NoAnswerError(cause, tip)
        found = _search(bench, build, subject, ablation, budget, _MOST_CHANGES, edited)
        found.releases_tried = _near_releases(bench, build, subject, ablation, budget)
        found.release = next((k for k, did in found.releases_tried.items() if did == _PASSES), None)
    return _keep(bench, subject, found, budget)


def first_workaround(
    bench: Bench, ablation: Ablation, repro: Repro, budget: Budget, options: TrialOptions
) -> Workarounds:
    """For a triage, which has its ablation, and knows the other releases: one change."""
    subject = bench.requests.subject(repro, options)
    with bench.provider.use(bench.known_builds.failing(subject, None)) as build:
        found = _search_edits(bench, build, subject, budget.part(1 / 2))
        if not found.edits:
            found = _search(bench, build, subject, ablation, budget, 1, found)
        return _keep(bench, subject, found, budget)


def _is_enough(found: Workarounds) -> bool:
    """Nothing beats an edit that assumes nothing, where the code is the user's to change."""
    is_users = found.data_dependence is not None and not found.data_dependence.is_torchs
    return is_users and any(not edit.assumes for edit in found.edits)


def _search_edits(bench: Bench, build: Build, subject: Subject, budget: Budget) -> Workarounds:
    request = replace(subject.request, device=bench.trials.device_for(build, subject.request))
    search = EditSearch(bench.trials, bench.progress, budget, build, request, subject.signature)
    found = Workarounds(
        repro=request.repro.name,
        torch=build.label,
        device=request.device,
        layer=None,
        workarounds=[],
        fixes=[],
        release=None,
        ended="done",
        notes=[],
        data_dependence=search.dependence(),
    )
    if found.data_dependence:
        bench.progress.say(f"Looking for an edit that keeps one graph on {build.label}")
        found.edits = search.run(found.data_dependence)
        if not found.edits and budget.ending != "done":
            found.notes.append("The budget ran out before all edits were tried.")
    return found


def _keep(bench: Bench, subject: Subject, found: Workarounds, budget: Budget) -> Workarounds:
    found.ended = budget.ending
    if found.ended != "done":
        found.notes.append("The budget ran out before all workarounds were tried.")
    bench.trials.keep_finding("workaround", *subject, found)
    return found


def _search(
    bench: Bench,
    build: Build,
    subject: Subject,
    ablation: Ablation,
    budget: Budget,
    most: int,
    found: Workarounds,
) -> Workarounds:
    """Add the changes that leave the source as it is."""
    bench.progress.say(f"Looking for workarounds on {build.label}")
    subject = subject._replace(request=replace(subject.request, device=ablation.device))
    search = WorkaroundSearch(bench.trials, bench.progress, budget, build, *subject, ablation)
    found.layer = ablation.layer
    found.workarounds = search.run(most)
    found.fixes = _curing_fixes(bench, build, subject, ablation.passes, budget)
    found.notes += search.notes
    return found


def _what_it_does(
    bench: Bench, build: Build, subject: Subject, request: Request, passes: int
) -> str:
    """It passes if it does so often enough, under plain Python and under the eager oracle."""
    first, *others = proofs(request, passes)
    for requests in ([first, with_eager_oracle(others[0])], others[1:]):
        for trial in bench.trials.try_out(build, requests):
            if not is_clean_pass(trial, subject.signature):
                outcome, why = decide(trial.failure, subject.signature)
                why = why or decide(trial.failure, None)[1]
                return f"{_DOES.get(outcome, 'fails')}: {why.summary() if why else ''}"
    return _PASSES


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
        if budget.allows_more()
        and _what_it_does(bench, build, subject, with_fixes(fix), passes) == _PASSES
    ]


def _releases_near(bench: Bench, build: Build) -> Iterator[Candidate]:
    """The last patch of each minor release, outwards from the build, the newer first."""
    offers = bench.resolver.offers(bench.resolver.sources(), nightly=False)
    versions = last_patches(list(offers))
    newer = [version for version in versions if version > public(build)]
    older = [version for version in reversed(versions) if version < public(build)]
    for version in filter(None, chain.from_iterable(zip_longest(newer, older))):
        yield from bench.resolver.choose([offers[version]])


def _near_releases(
    bench: Bench, build: Build, subject: Subject, ablation: Ablation, budget: Budget
) -> dict[str, str]:
    """What each does, as far as the first that passes."""
    request = replace(subject.request, device=ablation.device)
    tried: dict[str, str] = {}
    with suppress(InputError, OutageError):  # without an index there are no others
        known = bench.known_builds.passing(subject, build)
        near = [each for each in known if not public(each).is_prerelease]
        for candidate in islice(chain(near, _releases_near(bench, build)), _MOST_RELEASES):
            if not budget.allows_more() or _PASSES in tried.values():
                break
            try:
                with bench.provider.use(candidate) as other:
                    bench.progress.say(f"Trying torch {other.label}")
                    tried[other.label] = _what_it_does(
                        bench, other, subject, request, ablation.passes
                    )
            except UnusableBuildError as error:
                tried[candidate.label] = f"could not be installed: {error}"
    return tried
