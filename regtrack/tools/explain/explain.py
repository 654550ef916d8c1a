"""`regtrack explain`: the steps from a transition to a patch, and the answer that they make."""

import math
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, NoAnswerError
from regtrack.support.outputs import Outputs
from regtrack.tools.ablate.ablate import ablation_on
from regtrack.tools.ablate.result import Ablation
from regtrack.tools.explain.experiments import Experiments, OutOfTimeError
from regtrack.tools.explain.functions import FoundFunctions, FunctionSearch
from regtrack.tools.explain.options import ExplainOptions
from regtrack.tools.explain.result import ExplainVerdict, Explanation
from regtrack.tools.explain.transition import Case, choose_case
from regtrack.tools.reduce.reduce import reduce_between
from regtrack.tools.scripts.syntax import code_lines
from regtrack.tools.vet.vet import siblings_under
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.bisect.commits import commit_of, commits_between
from regtrack.tracker.bisect.metric_result import Step
from regtrack.tracker.builds.diffs import parse_diff
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.catalog.repro import repro_from
from regtrack.tracker.evidence.findings import findings_of
from regtrack.tracker.evidence.plain import proofs
from regtrack.tracker.grafting.modules import Module, Place
from regtrack.tracker.model.bisection import Commit, Transition
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.findings import Function
from regtrack.tracker.model.judging import decide, judge
from regtrack.tracker.model.repro import Repro

if TYPE_CHECKING:
    from regtrack.tracker.upstream.checkout import Checkout

_SEARCH_SECONDS = 600  # without a budget
_LONG = 50  # lines of code, above which a script is reduced first


def wants_reducing(repro: Repro) -> bool:
    """Whether the search is made on its reduced script."""
    return code_lines(repro.source) > _LONG


def _commits_touching(
    checkout: "Checkout", change: Transition | Step, places: Sequence[Place]
) -> list[Commit]:
    """The commits within a change that alter what one of these functions does."""

    def behaviour(sha: str, place: Place) -> str:
        unit = Module(checkout.read(sha, place.file)).units.get(place.key)
        return unit.behaviour if unit else ""

    first = checkout.on_main(change.sides[0].git, change.before)
    last = checkout.on_main(change.sides[1].git, change.after)
    commits = []
    for entry in commits_between(checkout, first, last):
        touched = [place for place in places if place.file in entry.files]
        if any(behaviour(f"{entry.sha}~1", p) != behaviour(entry.sha, p) for p in touched):
            commits.append(commit_of(checkout, entry))
    return commits


def _check_on_original(
    experiments: Experiments, case: Case, failing: Build, answer: FoundFunctions
) -> None:
    """Drop a cure of the reduced script that does not cure the repro itself."""
    if not answer.cure:
        return
    requests = proofs(case.request, case.passes)
    try:
        ran = experiments.patched(failing, answer.cure.transplant, requests, case.judge)
        uncured = [each.outcome for each in ran if each.outcome != "pass"]
        if not uncured:
            return
        doubt = f"the original is still {uncured[0]} with them"
    except OutOfTimeError:
        doubt = "the budget ran out before the original was tried"
    answer.notes.append(f"They cure the reduced script, but {doubt}.")
    answer.cure = None


def _verdict(answer: FoundFunctions) -> ExplainVerdict:
    if answer.cure:
        return "proven" if answer.cure.reverse == "bug" else "cures"
    return "compiled code" if answer.native else "unproven"


def _functions(places: Sequence[Place]) -> list[Function]:
    return [Function(place.file, place.name) for place in places]


def _explanation(case: Case, answer: FoundFunctions, failing: Build, passing: Build) -> Explanation:
    """The caller adds the patch's file, the commits and the cost."""
    cure = answer.cure
    repro = case.request.repro
    return Explanation(
        repro=repro.name,
        argument=repro.argument,
        kind=case.change.kind,
        failing=failing.label,
        passing=passing.label,
        device=case.request.device,
        signature=str(case.signature) if case.signature else None,
        metric=case.change.metric if isinstance(case.change, Step) else None,
        proven=_verdict(answer) == "proven",
        verdict=_verdict(answer),
        functions=_functions(answer.functions),
        helpers=_functions(cure.transplant.helpers) if cure else [],
        minimal=cure.minimal if cure else True,
        stages=answer.stages,
        reverse=answer.reverse,
        diff=cure.transplant.diff() if cure else None,
        patch=None,
        regressions=cure.checked if cure else None,
        native=answer.native,
        suspect_diffs=answer.suspect_diffs,
        grew=[(Function(place.file, place.name), more) for place, more in answer.grew],
        commits=[],
        differing=answer.differing,
        trials=0,
        seconds=0,
        notes=answer.notes,
    )


def explain(
    bench: Bench, repro: Repro, options: ExplainOptions, ablation: Ablation | None = None
) -> Explanation:
    """A triage brings its `ablation`. Its search then takes no longer than one without a budget."""
    named = options["output"]
    output = bench.outputs.named(Path(named), "patch") if named else None
    budget = Budget(options["budget"])
    case = choose_case(bench, repro, options)
    is_brief = ablation or options["budget"] is None
    search = budget.part(most=_SEARCH_SECONDS if is_brief else math.inf)
    found = _search(bench, case, search.part(0.6 if case.later_fix else 1), budget, ablation)
    if case.later_fix and not found.diff and budget.allows_more():
        change = case.later_fix.change
        bench.progress.say(f"Trying its fix, from {change.before} to {change.after}")
        other = _search(bench, case.later_fix, search.part(), budget, ablation)
        if other.diff:
            other.notes.append("The regression could not be proven, so this is its later fix.")
            found = other
    if found.diff:
        name = re.sub(r"[^\w.+-]", "_", f"{repro.name}-{found.failing}")
        output = output or bench.outputs.near(
            bench.settings.home / "patches" / f"{name}.diff", "patch"
        )
        output.write(found.diff)
        found.patch = str(output.path)
    if not options.get("metric"):
        bench.trials.keep_finding("explain", case.request, case.asked, found)
    return found


def _search(
    bench: Bench, case: Case, search: Budget, budget: Budget, ablation: Ablation | None
) -> Explanation:
    """The checks of a cure may outlast the time for the `search`, but not the `budget`."""
    with ExitStack() as stack:
        failing = stack.enter_context(bench.finder.opened(case.failing))
        passing = stack.enter_context(bench.finder.opened(case.passing))
        short = _shortened(bench, case, failing, passing, search.part(1 / 2))
        ablation = ablation or _ablated(bench, short, failing, search.part(1 / 4))
        experiments = Experiments(
            bench.trials, bench.settings.home, short.request, short.judge, search.part(), budget
        )
        # The words that the author chose. The rest of the header would only mislead.
        title = case.request.repro.header.title
        words = f"{title}\n{without_header(short.request.repro.source)}"
        corpus = Catalog(()).all(bench.progress.warn)
        answer = FunctionSearch(
            experiments, bench.progress, failing, passing, words, case.passes, corpus, ablation
        ).run()
        if short is not case:
            _check_on_original(experiments, case, failing, answer)
        found = _explanation(case, answer, failing, passing)
        if found.diff and failing.has_compiler and not found.metric and budget.allows_more():
            bench.progress.say("Trying the patch on the repro's siblings")
            patched = parse_diff(found.diff, "cure").lay_over(failing, bench.settings.home)
            vetted = siblings_under(bench, short.request, failing, patched)
            found.siblings = {each.name: each.after for each in vetted.siblings}
            found.notes += [f"The patch harms the sibling for {each}." for each in vetted.broken]
    found.notes += short.notes
    found.trials = experiments.count
    found.seconds = round(search.spent, 1)
    if bench.checkout:
        try:
            found.commits = _commits_touching(bench.checkout, case.change, answer.functions)
        except InputError as error:
            found.notes.append(f"{error} {error.tip}")
    return found


def _ablated(bench: Bench, case: Case, failing: Build, budget: Budget) -> Ablation | None:
    """A wrong value leaves no traceback, so the pass and the operator must serve as clues."""
    if isinstance(case.change, Step) or not (case.signature and case.signature.is_of_values):
        return None
    subject = Subject(case.request, case.signature)
    return ablation_on(bench, failing, subject, budget)


def _reduced(
    bench: Bench, case: Case, failing: Build, passing: Build, budget: Budget
) -> str | None:
    """The source of the repro's stored reduction, or of a new one."""
    repro = case.request.repro
    stored = findings_of(bench.store, {bench.store.number_of(repro) or 0: repro})
    for findings in stored.values():
        if findings.reduced:
            return findings.reduced
    subject = Subject(case.request, case.signature)
    with suppress(InputError, NoAnswerError), tempfile.TemporaryDirectory() as folder:
        file = Outputs(Path(folder)).at(Path(folder, "short.py"), "reduced script")
        found = reduce_between(bench, subject, failing, [passing], budget, file, insisted=True)
        if found.ended == "interrupted":
            raise KeyboardInterrupt
        bench.trials.keep_finding("reduce", case.request, case.asked, found)
        return found.source if found.confirmed else None
    return None


def _shortened(bench: Bench, case: Case, failing: Build, passing: Build, budget: Budget) -> Case:
    """The case with a reduced script, since a long one runs too many functions."""
    repro = case.request.repro
    if not wants_reducing(repro) or isinstance(case.change, Step):
        return case
    source = _reduced(bench, case, failing, passing, budget)
    if not source:
        return case
    short = replace(repro_from(source, repro.path), name=repro.name)
    variant = replace(case.request.variant, oracles=(), args=())
    request = replace(case.request, repro=short, variant=variant)
    trials = bench.trials.try_across([(failing, request), (passing, request)])
    if [judge(trial.failure, short.signature) for trial in trials] != ["bug", "pass"]:
        return case
    note = f"It was searched with the script reduced to {code_lines(source)} lines."
    return replace(
        case,
        request=request,
        judge=lambda trial: decide(trial.failure, short.signature),
        notes=[*case.notes, note],
    )
