"""`regtrack bisect`: the steps of one search."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from regtrack.bisection import dependencies
from regtrack.bisection.commits import find_commit
from regtrack.bisection.conclusion import conclude
from regtrack.bisection.narrowing import Narrowing
from regtrack.bisection.prober import Prober
from regtrack.bisection.timeline import Timeline, is_nightly
from regtrack.model import simulation
from regtrack.model.build import Candidate
from regtrack.model.header import ORACLES
from regtrack.model.request import Request
from regtrack.model.results.bisection import GITHUB, Bisection, Transition
from regtrack.search.line import Policy
from regtrack.support.errors import RegtrackError, UnusableBuildError
from regtrack.trials.finder import Finder
from regtrack.trials.trials import Trials

_TRIED_FOR_GPU = 4


def on_one_device(
    trials: Trials, finder: Finder, request: Request, builds: Sequence[Candidate]
) -> Request:
    """Outcomes on two devices are not one history. The newest build that works decides."""
    if request.device == simulation.DEVICE:
        return request
    if request.device == "cpu" or (request.device == "auto" and not trials.has_gpu):
        return replace(request, device="cpu")
    for candidate in [*builds[:0:-1][: _TRIED_FOR_GPU - 1], builds[0]]:
        with suppress(UnusableBuildError), finder.provider.use(candidate, retry=False) as build:
            if trials.gpus(build):
                return replace(request, device=trials.device_for(build, request))
    return replace(request, device="cpu" if request.device == "auto" else request.device)


def _search(
    prober: Prober, timeline: Timeline, policy: Policy
) -> tuple[Narrowing, list[Transition]]:
    found = Narrowing(prober, timeline, policy)
    return found, found.run()


def _states(found: Narrowing) -> set[str]:
    return {
        stage.finding.ledger.state(place)
        for stage in found.done
        for place in stage.finding.ledger.samples
    }


def _with_oracles(
    prober: Prober, timeline: Timeline, policy: Policy
) -> tuple[Narrowing, list[Transition]]:
    """A script that passes everywhere may only be unable to fail."""
    found, transitions = _search(prober, timeline, replace(policy, insist=False))
    if "bug" in _states(found) or "pass" not in _states(found):
        return found, transitions
    request, note = prober.request, ""
    if untried := tuple(name for name in ORACLES if name not in request.oracles):
        prober.progress.say(f"It passes so far; trying the oracles {', '.join(untried)}")
        variant = replace(request.variant, oracles=(*request.variant.oracles, *untried))
        watched, transitions = _search(
            replace(prober, request=replace(request, variant=variant)),
            timeline,
            replace(policy, insist=False),
        )
        if "bug" in _states(watched):
            watched.notes.append(
                "The script passes by itself. An oracle sees the bug; put `oracle` in its header."
            )
            return watched, transitions
        failures = (
            watched.prober.evidence(b)
            for stage in watched.done
            for b in stage.builds
            if watched.prober.known(b)
        )
        doubt = next(
            (
                f" on {e.torch} they gave {e.outcome}: {e.failure}"
                for e in failures
                if e.outcome != "pass"
            ),
            "",
        )
        note = (
            f"The oracles {', '.join(untried)} saw no bug either{', though' * bool(doubt)}{doubt}."
        )
    found, transitions = _search(prober, timeline, policy)
    found.notes += [note] * bool(note and not transitions)
    return found, transitions


def _link(finder: Finder, transition: Transition, sides: tuple[Candidate, Candidate]) -> str | None:
    """A nightly's own commit is a copy on a branch of its own, so link the two commits of main."""
    from regtrack.upstream.github import GitHub

    shas = [side.git if side.git and side.git.isalnum() else None for side in transition.sides]
    for number, side in enumerate(sides):
        sha = shas[number]
        if sha and is_nightly(side) and not transition.sides[number].overlay:
            shas[number] = None
            with suppress(RegtrackError):
                checkout = finder.checkout
                main = (
                    checkout.on_main(sha, side.label)
                    if checkout
                    else GitHub(finder.resolver.settings).main_commit(sha)
                )
                shas[number] = main
    if None in shas:  # the titles of the nightly commits name them
        shas = [side.git if side.git and side.git.isalnum() else None for side in transition.sides]
        transition.compare_is_nightly = None not in shas
    return None if None in shas else f"{GITHUB}/compare/{shas[0]}...{shas[1]}"


def bisect(
    prober: Prober, finder: Finder, timeline: Timeline, policy: Policy, flags: Sequence[str] = ()
) -> Bisection:
    """`flags` go into the command that repeats it."""
    trials = prober.trials
    prober = replace(
        prober, request=on_one_device(trials, finder, prober.request, timeline.main.builds)
    )
    policy = replace(policy, batch=max(prober.width, 3) if prober.width > 1 else 1)
    found, transitions = _with_oracles(prober, timeline, policy)
    blamed: dependencies.Changes = {}
    pending = [*transitions]
    while pending:
        transition = pending.pop(0)
        passes = max(found.next_policy.repeat, 2)
        faked = dependencies.weigh(found.prober, transition, found.sides[id(transition)], passes)
        if (
            faked.keys() - blamed.keys()
        ):  # search again, with the failing side's versions throughout
            blamed |= faked
            pins = [
                f"{name}=={both[transition.kind == 'regressed']}" for name, both in faked.items()
            ]
            prober.progress.say(
                f"{', '.join(faked)} made that difference, not torch; holding {' '.join(pins)}"
            )
            request, learned = found.prober.request, found.learned
            variant = replace(request.variant, packages=(*request.variant.packages, *pins))
            found, transitions = _search(
                replace(found.prober, request=replace(request, variant=variant)), timeline, policy
            )
            found.learned, pending = learned, [*transitions]
    for transition in transitions:
        transition.compare = _link(finder, transition, found.sides[id(transition)])
        if finder.checkout and not transition.blamed:
            find_commit(found.prober, finder, found.next_policy, transition)
    result = conclude(found, transitions, flags)
    result.blamed = blamed
    result.held = [*found.prober.request.variant.packages[len(prober.request.variant.packages) :]]
    return result
