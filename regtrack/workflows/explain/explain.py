"""`regtrack explain`: choose a transition, search its functions, and put the answer together."""

from __future__ import annotations

import os
import re
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec

from regtrack.catalog.header import header_span
from regtrack.model.build import Build
from regtrack.model.results.bisection import Bisection, Commit, Side, Transition
from regtrack.model.signatures import Signature, parse_signature
from regtrack.model.trial import Request
from regtrack.search.line import Policy
from regtrack.support.errors import InputError, NoAnswerError
from regtrack.support.files import write_whole
from regtrack.transplant.modules import Module, Place
from regtrack.workflows.bisect import conclusion
from regtrack.workflows.bisect.commits import candidate_of, commit_of, commits_between
from regtrack.workflows.bisect.timeline import Timeline
from regtrack.workflows.explain.experiments import Experiments
from regtrack.workflows.explain.functions import FunctionSearch
from regtrack.workflows.lab import Lab
from regtrack.workflows.refs import at_commit, resolve_bound

if TYPE_CHECKING:
    from regtrack.upstream.checkout import Checkout

_PASSES = 2


class Function(msgspec.Struct):
    file: str
    name: str


class Explanation(msgspec.Struct, kw_only=True):
    schema: int = 1
    repro: str
    kind: str
    failing: str
    passing: str
    device: str
    proven: bool
    functions: list[Function]  # ranked suspects, unless proven
    helpers: list[Function]  # what the failing build lacked for them to run
    minimal: bool
    stages: dict[str, int]  # graphs that each stage took on the passing build
    reverse: str | None
    diff: str | None
    patch: str | None
    commits: list[Commit]
    differing: int
    trials: int
    seconds: float
    notes: list[str]


def bisection_for(
    lab: Lab,
    request: Request,
    bounds: tuple[str | None, str | None],
    signature: Signature | None,
    checkout: Checkout | None,
) -> Bisection:
    """The stored one when no bounds are given; else a new one, which reuses stored trials."""
    repro = request.repro
    wanted = signature or repro.signature
    for stored in () if any(bounds) else lab.store.bisections(repro):
        found = msgspec.convert(stored, Bisection)
        same = wanted is None or found.signature == str(wanted)
        if found.transitions and same and request.device in ("auto", found.device):
            lab.progress.say(f"Using the stored bisection from {found.start} to {found.end}")
            return found
    lab.progress.say(f"Bisecting {repro.name} first")
    timeline = Timeline(lab.resolver, *(resolve_bound(lab, text, checkout) for text in bounds))
    found = conclusion.bisect(lab, request, timeline, Policy(), signature)
    if not found.transitions:
        cause = (
            f"{repro.name} has no transition from {found.start} to {found.end}: {found.verdict}."
        )
        raise NoAnswerError(cause, "It takes one build that shows the bug and one that passes.")
    return found


def _open(lab: Lab, side: Side, checkout: Checkout | None, stack: ExitStack) -> Build:
    build = stack.enter_context(lab.provider.use(candidate_of(lab, side)))
    if not side.overlay:
        return build
    if checkout is None or side.git is None:
        raise InputError("That bisection was between commits.", "Add --repo PYTORCH_CHECKOUT.")
    return at_commit(checkout, build, side.git)


def _touching(checkout: Checkout, transition: Transition, places: list[Place]) -> list[Commit]:
    def behaviour(sha: str, place: Place) -> str:
        unit = Module(checkout.read(sha, place.file)).units.get(place.key)
        return unit.behaviour if unit else ""

    first = checkout.on_main(transition.sides[0].git, transition.before)
    last = checkout.on_main(transition.sides[1].git, transition.after)
    return [
        commit_of(checkout, entry)
        for entry in commits_between(checkout, first, last)
        if any(
            behaviour(f"{entry.sha}~1", place) != behaviour(entry.sha, place)
            for place in places
            if place.file in entry.files
        )
    ]


def _script(request: Request) -> str:
    """The words that the author chose. The rest of the header would only mislead."""
    repro = request.repro
    lines = repro.source.split("\n")
    return "\n".join([repro.header.title, *lines[header_span(lines, repro.name).stop :]])


def explain(
    lab: Lab,
    request: Request,
    found: Bisection,
    budget: float,
    checkout: Checkout | None,
    output: Path | None,
) -> Explanation:
    *others, transition = found.transitions
    notes = [
        f"It also {t.kind.replace('fixed', 'was fixed')} from {t.before} to {t.after};"
        " --start and --end choose that."
        for t in others
    ]
    signature = parse_signature(found.signature) if found.signature else None
    with ExitStack() as stack:
        scratch = stack.enter_context(
            TemporaryDirectory(dir=lab.settings.home / "work", prefix=f"{os.getpid()}-")
        )
        builds = [_open(lab, side, checkout, stack) for side in transition.sides]
        stack.callback(lab.cool)
        request = replace(request, device=found.device)
        trials = Experiments(lab, request, signature, budget, Path(scratch))
        failing, passing = builds if transition.kind == "fixed" else builds[::-1]
        passes = found.flaky.passes_needed if found.flaky else _PASSES
        answer = FunctionSearch(trials, failing, passing, _script(request), passes).run()
        diff = answer.transplant.diff() if answer.transplant else None
    name = re.sub(r"[^\w.+-]", "_", f"{request.repro.name}-{failing.label}")
    path = output or lab.settings.home / "patches" / f"{name}.diff"
    if diff:
        write_whole(path, diff.encode())
    commits = []
    try:
        commits = _touching(checkout, transition, answer.functions) if checkout else []
    except InputError as error:
        notes.append(f"{error} {error.tip}")
    return Explanation(
        repro=request.repro.name,
        kind=transition.kind,
        failing=failing.label,
        passing=passing.label,
        device=found.device,
        proven=diff is not None,
        functions=[Function(place.file, place.name) for place in answer.functions],
        helpers=[Function(p.file, p.name) for p in answer.transplant.helpers]
        if answer.transplant
        else [],
        minimal=answer.minimal,
        stages=answer.stages,
        reverse=answer.reverse,
        diff=diff,
        patch=str(path) if diff else None,
        commits=commits,
        differing=answer.differing,
        trials=trials.trials,
        seconds=round(time.monotonic() - trials.started, 1),
        notes=answer.notes + notes,
    )
