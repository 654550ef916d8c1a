"""Is it torch at all? Make the other packages equal across a boundary, and see what changes."""

from dataclasses import replace

from regtrack.bisection.prober import Prober
from regtrack.builds.layers import allows
from regtrack.model.build import Candidate
from regtrack.model.machine import differing
from regtrack.model.results.bisection import Transition
from regtrack.model.verdict import EVIDENCE

_NATIVE = ("nvidia-", "cuda-")  # torch is linked against these, so they cannot be swapped
Changes = dict[str, tuple[str | None, str | None]]


def _with(prober: Prober, side: Candidate, versions: dict[str, str], passes: int) -> str:
    """The outcome on one side with these versions in place of its own."""
    forced = tuple(f"{name}=={version}" for name, version in sorted(versions.items()))
    request = replace(prober.request, variant=replace(prober.request.variant, forced=forced))
    swapped, label = replace(prober, request=request), f"{side.label} with {' '.join(forced)}"
    if not swapped.known(side) or swapped.evidence(side).elsewhere:
        swapped.probe(side, 1, True, label)
    # A flip is news, and must last.
    if (
        swapped.state(side) in set(EVIDENCE) - {prober.state(side)}
        and (owed := passes - len(swapped.known(side))) > 0
    ):
        swapped.probe(side, owed, True, label)
    return (
        ""
        if swapped.verdict(side).flaky and not prober.verdict(side).flaky
        else swapped.state(side)
    )


def _culprits(
    prober: Prober, side: Candidate, versions: dict[str, str], passes: int
) -> list[str] | None:
    """Those that flip the outcome; None when the side cannot be run with them."""
    state = _with(prober, side, versions, passes)
    if state not in EVIDENCE or state == prober.state(side):
        return [] if state in EVIDENCE else None
    alone = [
        n
        for n in versions
        if len(versions) > 1 and _with(prober, side, {n: versions[n]}, passes) == state
    ]
    return alone or [*versions]


def weigh(
    prober: Prober, transition: Transition, sides: tuple[Candidate, Candidate], passes: int
) -> Changes:
    """Fills in the transition. Returns the packages, free to be equal, that alone made it."""
    before, after = (
        trial.environment.versions if (trial := prober.shown(side)) else {} for side in sides
    )
    changes = differing(before, after) if before and after else {}
    transition.differing = dict(changes)
    pending = {n: (a, b) for n, (a, b) in changes.items() if a and b and not n.startswith(_NATIVE)}
    for number, side in enumerate(sides):
        theirs = {name: versions[1 - number] for name, versions in pending.items()}
        if not theirs:
            break
        with prober.provider.use(side) as build:
            free = {
                name: version for name, version in theirs.items() if allows(build, name, version)
            }
        if free and (found := _culprits(prober, side, free, passes)) is not None:
            if found:
                return {name: changes[name] for name in found}
            transition.held |= free
            for name in free:
                del pending[name], transition.differing[name]
    # What each wheel pins comes with it, so the transition stands whoever is to blame.
    pinned = {name: versions[1] for name, versions in pending.items()}
    transition.blamed = (pinned and _culprits(prober, sides[0], pinned, passes)) or []
    return {}
