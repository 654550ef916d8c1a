"""Which change `explain` is to explain, and how to tell its two sides apart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from regtrack.support.errors import InputError, NoAnswerError
from regtrack.support.flags import filled
from regtrack.tools.explain.experiments import Judge
from regtrack.tools.explain.options import ExplainOptions
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.bisect import bisect
from regtrack.tracker.bisect.metric_result import MetricHistory, Step
from regtrack.tracker.bisect.options import SearchOptions
from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.findings import current_bisections
from regtrack.tracker.model.bisection import Bisection, Side, Transition
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.header import ORACLES
from regtrack.tracker.model.judging import Judged, decide
from regtrack.tracker.model.measurements import COUNTS, metric_named
from regtrack.tracker.model.names import day_of, order
from regtrack.tracker.model.options import trial_part, word
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.signatures import Signature, parse_signature
from regtrack.tracker.model.trial import Trial


@dataclass(frozen=True)
class Case:
    """One change to explain: the trial that shows it, and its two builds."""

    request: Request
    signature: Signature | None  # as the bisection learned it
    asked: Signature | None  # as the header or the user gave it
    change: Transition | Step
    failing: Side
    passing: Side
    judge: Judge
    passes: int  # runs that a proof takes
    notes: list[str]
    later_fix: "Case | None" = None  # for a regression, to try if that cannot be proven


def _notes_on_earlier(changes: Sequence[Transition | Step]) -> list[str]:
    notes = []
    for change in changes[:-1]:
        verb = "was fixed" if change.kind == "fixed" else change.kind
        notes.append(
            f"It also {verb} from {change.before} to {change.after}; --start and --end choose that."
        )
    return notes


def _of_bug(subject: Subject, found: Bisection, transitions: list[Transition]) -> Case:
    """The last of the transitions, under the conditions in which the bisection saw it."""
    request = subject.request
    change = transitions[-1]
    signature = parse_signature(found.signature) if found.signature else None
    failing, passing = change.sides if change.kind == "fixed" else change.sides[::-1]
    added = set(found.oracles) - set(request.repro.header.oracle)
    variant = replace(
        request.variant,
        oracles=tuple(name for name in ORACLES if name in added),
        packages=(*request.variant.packages, *found.held),
    )
    notes = _notes_on_earlier(transitions)
    if change.blamed:
        notes.append(f"Swapping {', '.join(change.blamed)} alone makes the same change.")
    return Case(
        request=replace(request, device=found.device, variant=variant),
        signature=signature,
        asked=subject.signature,
        change=change,
        failing=failing,
        passing=passing,
        judge=lambda trial: decide(trial.failure, signature),
        passes=found.flaky.passes_needed if found.flaky else odds.CONFIRMATIONS,
        notes=notes,
    )


def _of_metric(request: Request, found: MetricHistory) -> Case:
    """The worse number is the bug. Where neither is worse, the newer one is."""
    step = found.transitions[-1]
    worse, better = (step.was, step.now) if step.kind == "improved" else (step.now, step.was)
    failing, passing = step.sides if step.kind == "improved" else step.sides[::-1]
    slack = 0 if step.metric in COUNTS else abs(worse - better) / 4

    def judge(trial: Trial) -> Judged:
        outcome, why = decide(trial.failure, None)
        value = trial.measurements.get(step.metric)
        if outcome != "pass" or value is None:
            return "other", why or Failure("exit", f"no measurement of {step.metric}")
        if abs(value - better) <= slack:
            return "pass", None
        reasons = " ".join([*trial.measurements.break_reasons, *trial.measurements.failed_guards])
        failure = Failure.of("Measured", f"{step.metric} is {value:g} {reasons}")
        return "bug" if abs(value - worse) <= slack else "other", failure

    request = replace(request, device=found.device, measure=(step.metric,))
    notes = _notes_on_earlier(found.transitions)
    return Case(request, None, None, step, failing, passing, judge, odds.CONFIRMATIONS, notes)


def _is_name_of(text: str | None, label: str) -> bool:
    version = order(label)
    return text in (label, version.public, str(day_of(version)), str(version.dev))


def _within(found: Bisection, start: str | None, end: str | None) -> list[Transition]:
    """Its confirmed transitions whose two sides are just these bounds, or all without bounds."""
    if not (start or end):
        return found.transitions
    return [
        each
        for each in found.transitions
        if each.confirmed and _is_name_of(start, each.before) and _is_name_of(end, each.after)
    ]


def _require_change(found: Bisection | MetricHistory) -> None:
    if not found.transitions:
        cause = (
            f"{found.repro} has no transition from {found.start} to {found.end}: {found.verdict}."
        )
        raise NoAnswerError(cause, "It takes one build that shows the bug and one that passes.")


def choose_case(bench: Bench, repro: Repro, options: ExplainOptions) -> Case:
    """The change to explain, from a stored bisection or from a new one."""
    start = word(options.get("start"))
    end = word(options.get("end"))
    metric = options.get("metric")
    subject = bench.requests.subject(repro, options, [start, end])
    # With both bounds less will do, since the search for functions runs both sides again.
    confidence = 0.75 if start and end else odds.CONFIDENCE
    bounds = {"start": start, "end": end, "confidence": confidence, "budget": options["budget"]}
    searching = filled(SearchOptions, {**trial_part(options), **bounds})
    if metric:
        if metric_named(metric) not in (*COUNTS, "compile-calls"):
            cause = f"{metric} is too noisy to judge a transplant by."
            raise InputError(cause, f"Give {', '.join(COUNTS)} or compile-calls.")
        history = bisect.history(bench, repro, metric, searching)
        _require_change(history)
        return _of_metric(subject.request, history)
    case = _stored(bench, subject, start, end)
    if case is None:
        found = bisect.transitions(bench, repro, searching)
        if found.ended == "budget":
            cause = f"The budget ran out in the bisection of {found.repro}."
            raise NoAnswerError(cause, "The same command goes on from the stored trials.")
        _require_change(found)
        case = _of_bug(subject, found, found.transitions)
    return replace(case, later_fix=_later_fix(bench, subject, case))


def _later_fix(bench: Bench, subject: Subject, case: Case) -> Case | None:
    """The first fix after a regression, if a stored bisection has one."""
    if case.change.kind != "regressed" or not subject.request.variant.is_stock:
        return None
    for found in current_bisections(bench.store, subject.request.repro, subject.signature):
        for each in found.transitions:
            is_later = order(each.before) >= order(case.change.after)
            if each.kind == "fixed" and is_later and found.device == case.request.device:
                return _of_bug(subject, found, [each])
    return None


def _stored(bench: Bench, subject: Subject, start: str | None, end: str | None) -> Case | None:
    request = subject.request
    if not request.variant.is_stock:
        return None
    for found in current_bisections(bench.store, request.repro, subject.signature):
        same_device = request.device in ("auto", found.device)
        has_oracles = set(request.variant.oracles) <= set(found.oracles)
        if same_device and has_oracles and (chosen := _within(found, start, end)):
            bench.progress.say(f"Using the stored bisection from {found.start} to {found.end}")
            return _of_bug(subject, found, chosen)
    return None
