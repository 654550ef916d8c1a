"""`regtrack explain`: the steps from a transition to a patch, and the answer that they make."""

import re
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.bisection.commits import commit_of, commits_between
from regtrack.catalog.header import without_header
from regtrack.catalog.repro import repro_from
from regtrack.explaining.experiments import Experiments
from regtrack.explaining.functions import Answer, FunctionSearch
from regtrack.model.build import Build
from regtrack.model.judging import decide
from regtrack.model.posting import Posting
from regtrack.model.repro import Repro
from regtrack.model.request import Instruments
from regtrack.model.results.bisection import Commit, Transition
from regtrack.model.results.findings import Explanation, Function
from regtrack.model.results.metrics import Step
from regtrack.reducing.reduce import reduce
from regtrack.reduction.syntax import code_lines
from regtrack.status.findings import findings_of
from regtrack.store.store import Store
from regtrack.support.errors import InputError, NoAnswerError
from regtrack.support.outputs import Output, Outputs
from regtrack.transplant.modules import Module, Place
from regtrack.trials.finder import Finder
from regtrack.trials.trials import Trials
from regtrack.workflows.explain.transition import Case

if TYPE_CHECKING:
    from regtrack.upstream.checkout import Checkout

_LONG = 50  # lines of code


def _touching(
    checkout: "Checkout", transition: Transition | Step, places: list[Place]
) -> list[Commit]:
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


def _shortened(
    trials: Trials,
    finder: Finder,
    store: Store,
    case: Case,
    failing: Build,
    passing: Build,
    budget: float,
) -> Case:
    """A long script runs too many functions. Take its stored reduction, or make one."""
    request, repro = case.request, case.request.repro
    if code_lines(repro.source) <= _LONG or isinstance(case.change, Step):
        return case
    stored = next(iter(findings_of(store, {store.number_of(repro) or 0: repro}).values()), None)
    source = stored and stored.reduced
    if not source:
        posting = Posting()
        posting.add(repro, request.variant.env, request.variant.args)
        with suppress(InputError, NoAnswerError), tempfile.TemporaryDirectory() as folder:
            found = reduce(
                trials,
                finder.progress,
                request,
                case.signature,
                failing,
                [passing],
                True,
                budget / 2,
                Outputs(Path(folder)).at(Path(folder, "short.py"), "reduced script"),
                posting,
            )
            if found.ended == "interrupted":
                raise KeyboardInterrupt
            source = found.source if found.confirmed else None
            store.add_finding(request, "reduce", found, repro.signature, trials.inputs_of(repro))
    if not source:
        return case
    short = replace(repro_from(source, repro.path), name=repro.name)
    request = replace(
        request, repro=short, variant=replace(request.variant, oracles=(), args=()), confined=True
    )
    outcomes = [
        decide(trials.try_out(b, [request])[0].failure, short.signature)[0]
        for b in (failing, passing)
    ]
    if outcomes != ["bug", "pass"]:
        return case
    note = f"It was searched with the script reduced to {code_lines(source)} lines."
    return replace(
        case,
        request=request,
        judge=lambda trial: decide(trial.failure, short.signature),
        notes=[*case.notes, note],
    )


def _cures_original(experiments: Experiments, case: Case, failing: Build, answer: Answer) -> None:
    if answer.cure and experiments.request is not case.request:
        request = replace(case.request, cold=True, instruments=Instruments())
        (run,) = experiments.patched(failing, answer.cure.transplant, [request], case.judge)
        if run.outcome != "pass":
            answer.notes.append(
                f"They cure the reduced script, but the original is still {run.outcome} with them."
            )
            answer.cure = None


def _functions(places: Sequence[Place]) -> list[Function]:
    return [Function(place.file, place.name) for place in places]


def explain(
    trials: Trials,
    finder: Finder,
    store: Store,
    case: Case,
    corpus: Sequence[Repro],
    budget: float,
    output: Output | None,
    outputs: Outputs,
) -> Explanation:
    home, repro, started = finder.resolver.settings.home, case.request.repro, time.monotonic()
    with ExitStack() as stack:
        failing, passing = (
            stack.enter_context(finder.opened(side)) for side in (case.failing, case.passing)
        )
        stack.callback(trials.cool)
        short = _shortened(trials, finder, store, case, failing, passing, budget)
        experiments = Experiments(
            trials, home, short.request, short.judge, budget - (time.monotonic() - started)
        )
        # The words that the author chose. The rest of the header would only mislead.
        words = f"{repro.header.title}\n{without_header(short.request.repro.source)}"
        answer = FunctionSearch(
            experiments, finder.progress, failing, passing, words, case.passes, corpus
        ).run()
        _cures_original(experiments, case, failing, answer)
    cure, notes, commits = answer.cure, answer.notes + short.notes, []
    diff = cure.transplant.diff() if cure else None
    name = re.sub(r"[^\w.+-]", "_", f"{repro.name}-{failing.label}")
    output = output or outputs.near(home / "patches" / f"{name}.diff", "patch")
    if diff:
        output.write(diff)
    try:
        commits = (
            _touching(finder.checkout, case.change, answer.functions) if finder.checkout else []
        )
    except InputError as error:
        notes.append(f"{error} {error.tip}")
    proven = cure is not None and cure.reverse == "bug"
    return Explanation(
        repro=repro.name,
        argument=repro.argument,
        kind=case.change.kind,
        failing=failing.label,
        passing=passing.label,
        device=case.request.device,
        signature=str(case.signature or "") or None,
        metric=case.change.metric if isinstance(case.change, Step) else None,
        proven=proven,
        verdict="proven"
        if proven
        else "cures"
        if cure
        else "compiled code"
        if answer.native
        else "unproven",
        functions=_functions(answer.functions),
        helpers=_functions(cure.transplant.helpers) if cure else [],
        minimal=cure.minimal if cure else True,
        stages=answer.stages,
        reverse=answer.reverse,
        diff=diff,
        patch=str(output.path) if diff else None,
        regressions=cure.checked if cure else None,
        native=answer.native,
        grew=[(Function(place.file, place.name), more) for place, more in answer.grew],
        commits=commits,
        differing=answer.differing,
        trials=experiments.count,
        seconds=round(time.monotonic() - started, 1),
        notes=notes,
    )
