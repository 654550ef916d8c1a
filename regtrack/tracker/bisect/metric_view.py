"""What `bisect --metric` found, as Markdown that reads well in a terminal."""

from regtrack.support.markup import block, plain, table
from regtrack.support.text import counted
from regtrack.tracker.bisect.metric_result import MetricHistory, Step
from regtrack.tracker.comments.history import describe_changes, describe_culprit
from regtrack.tracker.model.measurements import in_words

_VERDICTS = {
    "steady": "It does not change in this range.",
    "unknown": "Unknown: the trials could not tell a change from noise.",
    "no evidence": "Fewer than two builds gave a measurement.",
}


def _step(step: Step) -> str:
    before = plain(step.before)
    after = plain(step.after)
    span = f"after {before}, by {after}" if step.untested else f"from {before} to {after}"
    change = f"{in_words(step.metric, step.was)} to {in_words(step.metric, step.now)}"
    if step.interval and step.was:
        change += (
            f" ({(step.now - step.was) / abs(step.was):+.1%};"
            f" between {step.interval[0]:+.1%} and {step.interval[1]:+.1%})"
        )
    lines = [f"**{step.kind.capitalize()}** {span}: {change}.", ""]
    if step.reason:
        lines.append(f"- {plain(step.reason)}")
    if step.untested:
        lines.append(f"- No measurement between them: {', '.join(map(plain, step.untested))}.")
    if step.releases:
        lines.append(f"- Narrowed by nightlies from {' to '.join(map(plain, step.releases))}.")
    if step.differing:
        lines.append(f"- Packages that differ too: {describe_changes(step.differing)}.")
    if step.culprit:
        lines += describe_culprit(step.culprit)
    return "\n".join(lines).rstrip()


def render_history(found: MetricHistory) -> str:
    rows = (
        [plain(e.torch), in_words(found.metric, e.value), str(e.trials), plain(e.detail, 140)]
        for e in found.evidence
    )
    noise = (
        f" Changes under {found.threshold:.0%} do not count;"
        f" intervals are for {found.confidence:.0%} confidence."
        if found.threshold
        else ""
    )
    notes = [
        f"Unknown whether it changes from {a} to {b}; --budget gives more time."
        for a, b in found.unknown
    ]
    parts = [
        f"### {plain(found.repro)}: {counted(len(found.transitions), 'change')} of"
        f" {plain(found.metric)} from {plain(found.start)} to {plain(found.end)}",
        *([*map(_step, found.transitions)] or [f"**{_VERDICTS[found.verdict]}**"]),
        f"Device: {found.device}.{noise}",
        table([plain(found.package or "torch"), plain(found.metric), "trials", "note"], rows),
        "\n".join(f"- {plain(note, 600)}" for note in (*notes, *found.notes)),
        block(found.command, "sh"),
    ]
    return "\n\n".join(filter(None, parts))
