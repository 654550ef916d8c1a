"""Which change `explain` is to explain, and how to tell its two sides apart."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from regtrack.explaining.experiments import Judge
from regtrack.model.failures import Failure, Outcome
from regtrack.model.header import ORACLES
from regtrack.model.judging import decide
from regtrack.model.measurements import COUNTS, metric_named
from regtrack.model.names import day_of, order
from regtrack.model.request import Request
from regtrack.model.results.bisection import Bisection, Side, Transition
from regtrack.model.results.metrics import MetricHistory, Step
from regtrack.model.signatures import Signature, parse_signature
from regtrack.model.trial import Trial
from regtrack.status.findings import current_bisections
from regtrack.store.store import Store
from regtrack.support.errors import InputError, NoAnswerError
from regtrack.support.progress import Progress

_PASSES = 2


@dataclass(frozen=True)
class Case:
    request: Request
    signature: Signature | None
    change: Transition | Step
    failing: Side
    passing: Side
    judge: Judge
    passes: int  # runs that a proof takes
    notes: list[str]


def _others(changes: list[Transition] | list[Step]) -> list[str]:
    return [
        f"It also {t.kind.replace('fixed', 'was fixed')} from {t.before} to {t.after};"
        " --start and --end choose that."
        for t in changes[:-1]
    ]


def _of_bug(request: Request, found: Bisection, transitions: list[Transition]) -> Case:
    change, signature = (
        transitions[-1],
        parse_signature(found.signature) if found.signature else None,
    )
    failing, passing = change.sides if change.kind == "fixed" else change.sides[::-1]
    oracles = tuple(
        name
        for name in ORACLES
        if name in found.oracles and name not in request.repro.header.oracle
    )
    # Where a package faked a transition, this one was found with its failing version held.
    held = tuple(found.held)
    variant = replace(request.variant, oracles=oracles, packages=(*request.variant.packages, *held))
    request = replace(request, device=found.device, variant=variant)
    passes = found.flaky.passes_needed if found.flaky else _PASSES
    notes = _others(transitions) + [
        f"Swapping {', '.join(change.blamed)} alone makes the same change."
    ] * bool(change.blamed)
    return Case(
        request,
        signature,
        change,
        failing,
        passing,
        lambda trial: decide(trial.failure, signature),
        passes,
        notes,
    )


def _of_metric(request: Request, found: MetricHistory) -> Case:
    """The worse number is the bug. Where neither is worse, the newer one is."""
    step = found.transitions[-1]
    worse, better = (step.was, step.now) if step.kind == "improved" else (step.now, step.was)
    failing, passing = step.sides if step.kind == "improved" else step.sides[::-1]
    slack = 0 if step.metric in COUNTS else abs(worse - better) / 4

    def judge(trial: Trial) -> tuple[Outcome, Failure | None]:
        outcome, why = decide(trial.failure, None)
        value = trial.measurements.get(step.metric)
        if outcome != "pass" or value is None:
            return "other", why or Failure("exit", f"no measurement of {step.metric}")
        if abs(value - better) <= slack:
            return "pass", None
        reasons = " ".join([*trial.measurements.break_reasons, *trial.measurements.failed_guards])
        return "bug" if abs(value - worse) <= slack else "other", Failure.of(
            "Measured", f"{step.metric} is {value:g} {reasons}"
        )

    request = replace(request, device=found.device, measure=(step.metric,))
    return Case(request, None, step, failing, passing, judge, _PASSES, _others(found.transitions))


def _within(found: Bisection, bounds: tuple[str | None, ...]) -> list[Transition]:
    """Its confirmed transitions whose two sides are just these bounds, or all without bounds."""

    def same(text: str | None, label: str) -> bool:
        version = order(label)
        return bool(text) and text in (
            label,
            version.public,
            str(day_of(version)),
            str(version.dev),
        )

    if not any(bounds):
        return found.transitions
    return [
        t
        for t in found.transitions
        if t.confirmed and same(bounds[0], t.before) and same(bounds[1], t.after)
    ]


def choose(
    store: Store,
    request: Request,
    signature: Signature | None,
    bounds: tuple[str | None, ...],
    metric: str | None,
    bisect: Callable[[], dict[str, Any]],
    progress: Progress,
) -> Case:
    repro, variant = request.repro, request.variant
    if metric and metric_named(metric) not in (*COUNTS, "compile-calls"):
        raise InputError(
            f"{metric} is too noisy to judge a transplant by.",
            f"Give {', '.join(COUNTS)} or compile-calls.",
        )
    plain = variant.is_stock and not metric
    for found in current_bisections(store, repro, signature) if plain else ():
        if (
            request.device in ("auto", found.device)
            and set(variant.oracles) <= set(found.oracles)
            and (chosen := _within(found, bounds))
        ):
            progress.say(f"Using the stored bisection from {found.start} to {found.end}")
            return _of_bug(request, found, chosen)
    answer = bisect()
    if not answer["transitions"]:
        cause = (
            f"{repro.name} has no transition from {answer['start']} to {answer['end']}:"
            f" {answer['verdict']}."
        )
        raise NoAnswerError(cause, "It takes one build that shows the bug and one that passes.")
    if metric:
        return _of_metric(request, msgspec.convert(answer, MetricHistory))
    found = msgspec.convert(answer, Bisection)
    return _of_bug(request, found, found.transitions)
