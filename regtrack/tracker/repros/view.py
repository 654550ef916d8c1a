"""What `show` prints: a repro's header, findings, revisions and trials."""

from collections.abc import Iterator

import msgspec

from regtrack.support.text import numbered, one_line
from regtrack.tracker.model.header import Header
from regtrack.tracker.model.request import describe_variant
from regtrack.tracker.repros.result import JudgedTrial, Shown


def _fact(key: str, value: object) -> str:
    """One line of the form `key: value`, aligned with its fellows."""
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    text = ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return f"{key + ':':<16} {one_line(text, 300)}"


def _header_facts(shown: Shown) -> dict[str, object]:
    keys = msgspec.to_builtins(shown)
    facts: dict[str, object] = {"name": shown.name, "title": shown.title, "path": shown.path}
    facts |= {name: keys[name] for name in Header.__struct_fields__ if name in keys}
    return facts | {"revision": shown.revision, "signature": shown.pattern or "none"}


def _finding_lines(shown: Shown) -> Iterator[str]:
    for latest in shown.bisections[:1]:
        for found in latest.transitions:
            span = "after {}, by {}" if found.untested else "from {} to {}"
            words = f"{found.kind} {span.format(found.before, found.after)}"
            yield _fact("bisected", words if found.confirmed else f"{words} (unconfirmed)")
    findings = shown.findings
    if findings is None:
        return
    if findings.layer:
        yield _fact("layer", findings.layer)
    if findings.workarounds:
        yield _fact("workaround", findings.workarounds)
    if findings.culprit:
        yield _fact("culprit", [f"{each.name} in {each.file}" for each in findings.culprit])
    if findings.reduced:
        yield f"\nThe reduced script:\n\n{findings.reduced}".rstrip("\n")


def _revision_lines(shown: Shown) -> Iterator[str]:
    for each in shown.revisions:
        short = each.revision[:8]
        ran = f"first run {each.first_run}, {each.trials} trials" if each.trials else "not run"
        again = "current" if each.current else f"run it as {shown.argument}@{short}"
        yield f"\nRevision {short}: {ran}; {again}"
        if each.diff:
            yield each.diff


def about_lines(shown: Shown) -> Iterator[str]:
    """All that comes before the table of trials."""
    for key, value in _header_facts(shown).items():
        yield _fact(key, value)
    yield from _finding_lines(shown)
    if len(shown.revisions) > 1:
        yield from _revision_lines(shown)


def _trial_row(trial: JudgedTrial, variant: str, current_revision: str) -> list[str]:
    revision = trial.revision[:8]
    if trial.revision == current_revision:
        revision = "current" if trial.current else "files changed"
    failure = trial.summary or ("(the script checks nothing)" if trial.checks_nothing else "")
    return [
        str(trial.id),
        trial.build.label,
        trial.device,
        variant or "stock",
        revision,
        trial.outcome,
        failure,
    ]


def trial_table(shown: Shown) -> tuple[list[str], list[list[str]]]:
    """The table's headings, and a row for each trial."""
    head = ["trial", "torch", "device", "with", "revision", "outcome", "failure"]
    keys = dict.fromkeys(trial.variant for trial in sorted(shown.trials, key=lambda t: t.id))
    labels = dict(zip(keys, numbered(map(describe_variant, keys)), strict=True))
    rows = []
    for trial in shown.trials:
        rows.append(_trial_row(trial, labels[trial.variant], shown.revision))
        if len(trial.tests) > 1:
            rows += [["", "", "", "", "", outcome, name] for name, outcome in trial.tests.items()]
    return head, rows
