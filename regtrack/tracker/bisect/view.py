"""A bisection as Markdown that reads well in a terminal and can be pasted into an issue."""

import shlex

from regtrack.support.markup import block, code, plain, table
from regtrack.support.text import counted
from regtrack.tracker.comments.history import describe_changes, describe_transition
from regtrack.tracker.model.bisection import (
    Bisection,
    ErrorChange,
)

_VERDICTS = {
    "never passes": "It never passes in this range.",
    "does not reproduce": "It does not reproduce: no build that was tried shows the bug.",
    "no evidence": "It never passes in this range, and no build shows this bug: there is no"
    " evidence.",
    "cannot decide": "The trials cannot decide where it changed.",
}


def _change(change: ErrorChange) -> str:
    before = plain(change.before)
    after = plain(change.after)
    now = code(change.now)
    if change.was:
        return (
            f"The error changed at {after}: {before} gives {code(change.was)}, and {after} gives"
            f" {now}."
        )
    offer = (
        f" Search for it with {code('--signature ' + shlex.quote(change.signature), 600)}."
        if change.signature
        else ""
    )
    return (
        f"It passed on {before} and fails on {after} with a new error, which is a regression too:"
        f" {now}.{offer}"
    )


def _certainty(result: Bisection) -> list[str]:
    confidence = f"{result.confidence * 100:g}% confidence"
    if flaky := result.flaky:
        rate = (
            f"The repro is flaky: the bug showed in {flaky.bugs} of {flaky.trials} trials"
            f" ({flaky.bugs / flaky.trials:.0%}) on builds that gave both outcomes."
        )
        needs = f"For {confidence}, a build needs {flaky.passes_needed} passes in a row."
        if result.verdict == "cannot decide":
            needs += " Raise --max-repeat to go on."
        return [f"{rate} {needs}"]
    if result.transitions and all(transition.confirmed for transition in result.transitions):
        return [f"Both sides of each boundary were run again in new processes, for {confidence}."]
    return []


def render_bisection(result: Bisection) -> str:
    about = f"Device: {result.device}."
    if result.package:
        about += (
            f" The releases are those of {plain(result.package)},"
            f" on torch {plain(result.torch or '')}."
        )
    if result.oracles:
        about += f" Oracles: {', '.join(result.oracles)}."
    if result.fixes:
        about += f" With the fixes {', '.join(map(code, result.fixes))}."
    if result.signature:
        label = "Signature (learned)" if result.learned else "Signature"
        about += f" {label}: {code(result.signature)}"
    rows = (
        [
            plain(e.torch),
            f"{e.outcome} (another machine)" if e.elsewhere else e.outcome,
            ", ".join(f"{n} {o}" for o, n in e.trials.items()),
            plain(e.failure or e.rounding, 140),
        ]
        for e in result.evidence
    )
    findings = [*map(describe_transition, result.transitions)] or [
        f"**{_VERDICTS[result.verdict]}**"
    ]
    if result.blamed:
        cause = f"**Not torch:** the outcome changes with {describe_changes(result.blamed)}."
        findings.insert(0, f"{cause} With the failing version held on every build:")
    if result.unchecked:
        findings.append("The script checks nothing, so its passes show only that it ran.")
    notes = [
        *map(_change, result.error_changes),
        *_certainty(result),
        *(plain(n, 600) for n in result.notes),
    ]
    parts = [
        f"### {plain(result.repro)}: {counted(len(result.transitions), 'transition')} from"
        f" {plain(result.start)} to {plain(result.end)}",
        *findings,
        about,
        table([plain(result.package or "torch"), "outcome", "trials", "failure"], rows),
        "\n".join(f"- {note}" for note in notes),
        block(result.command, "sh"),
    ]
    return "\n\n".join(filter(None, parts))
