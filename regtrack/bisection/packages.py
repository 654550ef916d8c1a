"""`bisect --package`: hold torch still, and search the releases of another package."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from regtrack.bisection.bisect import on_one_device
from regtrack.bisection.conclusion import argument_of, command, verdict_of
from regtrack.bisection.narrowing import side_of
from regtrack.bisection.prober import Prober
from regtrack.builds.index import DEFAULT_INDEX, list_wheels, pythons
from regtrack.builds.layers import allows
from regtrack.model.build import Build, Candidate
from regtrack.model.judging import is_settled, learn_from
from regtrack.model.machine import differing
from regtrack.model.results.bisection import Bisection, Flakiness, Transition
from regtrack.search.line import Line, Policy, search
from regtrack.support.errors import InputError
from regtrack.trials.finder import Finder

_RECENT = 30  # releases that are searched without --start


def _bound(text: str | None) -> Version | None:
    try:
        return Version(text) if text else None
    except InvalidVersion as error:
        raise InputError(
            f"{text!r} is not a version.", "With --package, --start and --end are its versions."
        ) from error


def _releases(build: Build, name: str, bounds: tuple[str | None, str | None]) -> list[str]:
    """From the index that uv installs from."""
    index = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or DEFAULT_INDEX
    root = unquote(index.removeprefix("file://")) if index.startswith("file://") else index
    python, (low, high) = ".".join(build.facts.python.split(".")[:2]), map(_bound, bounds)
    found = {
        Version(wheel.version)
        for wheel in list_wheels(root, name)
        if python in pythons(wheel.filename)
    }
    inside = sorted(
        v
        for v in found
        if (not v.is_prerelease or v in (low, high))
        and v >= (low or v)
        and (not high or v <= high or v.release[: len(high.release)] == high.release)
    )
    if len(inside) < 2:
        tip = (
            f"Its newest are {', '.join(map(str, sorted(found)[-6:]))}."
            if found
            else "Check its name."
        )
        raise InputError(
            f"{name} has fewer than two releases in that range with a wheel for this machine.", tip
        )
    return [*map(str, inside if low else inside[-_RECENT:])]


def _with_version(prober: Prober, build: Build, name: str, version: str) -> Prober:
    """Where torch pins another version, this one is laid over it all the same."""
    variant, pin = prober.request.variant, f"{name}=={version}"
    if allows(build, name, version):
        variant = replace(variant, packages=(*variant.packages, pin))
    else:
        variant = replace(variant, forced=(pin,))
    return replace(prober, request=replace(prober.request, variant=variant))


def bisect_package(
    prober: Prober,
    finder: Finder,
    torch: Candidate,
    name: str,
    bounds: tuple[str | None, str | None],
    policy: Policy,
    flags: Sequence[str],
) -> Bisection:
    if (
        not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.A)
        or (name := canonicalize_name(name)) == "torch"
    ):
        raise InputError(
            f"--package cannot be {name!r}.", "Give the name of another package, such as sympy."
        )
    prober = replace(prober, request=on_one_device(prober.trials, finder, prober.request, [torch]))
    with finder.provider.use(torch) as build:
        versions = _releases(build, name, bounds)
        probers = [_with_version(prober, build, name, version) for version in versions]
        policy, signature = (
            replace(policy, batch=prober.width, insist=False),
            prober.signature,
        )
        while True:
            line = Line(
                len(versions),
                lambda place, count, cold: probers[place].probe(
                    build, count, cold, f"{name} {versions[place]}"
                ),
                {place: each.samples(build) for place, each in enumerate(probers)},
                here=prober.trials.machine.key,
            )
            found = search(line, policy)
            trials = (trial for each in probers[::-1] for trial in each.known(build))
            seen = (learn_from(trial.failure, prober.signature) for trial in trials)
            if is_settled(prober.signature) or not (learned := next(filter(None, seen), None)):
                break
            for each in (prober, *probers):
                each.signature = learned
    side, transitions = side_of(build, build.facts.git), []
    for boundary in found.boundaries:
        before, *between, after = versions[boundary.before : boundary.after + 1]
        shown = (probers[place].shown(build) for place in (boundary.before, boundary.after))
        changes = differing(*(trial.environment.versions if trial else {} for trial in shown))
        others = {other: both for other, both in changes.items() if other != name}
        transitions.append(
            Transition(
                boundary.kind,
                before,
                after,
                between,
                boundary.confirmed,
                (side, side),
                None,
                differing=others,
            )
        )
    tried = sorted(found.ledger.samples)
    words = [
        "--package",
        name,
        "--torch",
        argument_of(torch),
        "--start",
        versions[0],
        "--end",
        versions[-1],
    ]
    return Bisection(
        repro=prober.request.repro.name,
        revision=prober.request.repro.revision,
        device=prober.request.device,
        fixes=sorted(
            {fix for each in probers for trial in each.known(build) for fix in trial.applied}
        ),
        signature=str(prober.signature or "") or None,
        learned=signature != prober.signature,
        start=versions[0],
        end=versions[-1],
        verdict=verdict_of(
            {found.ledger.state(place) for place in tried}, found.decided, transitions
        ),
        transitions=transitions,
        error_changes=[],
        evidence=[probers[place].evidence(build, versions[place]) for place in tried],
        confidence=policy.confidence,
        flaky=Flakiness(*found.ledger.rate(), found.passes) if found.ledger.flaky() else None,
        notes=[f"Sampled {len(tried)} of the {len(versions)} releases of {name}."],
        command=command(prober, [*words, *flags]),
        oracles=[*prober.request.oracles],
        machine=str(prober.trials.machine),
        package=name,
        torch=build.label,
    )
