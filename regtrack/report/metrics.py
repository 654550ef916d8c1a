"""What `bisect --metric` and `compare` found, as Markdown that reads well in a terminal."""

from regtrack.model.results.metrics import Comparison, MetricHistory, Step
from regtrack.report.bisection import describe_changes, describe_culprit
from regtrack.report.markup import block, code, plain, table
from regtrack.support.text import counted, size

_DIFF_LINES = 300
_VERDICTS = {
    "steady": "It does not change in this range.",
    "unknown": "Unknown: the trials could not tell a change from noise.",
    "no evidence": "Fewer than two builds gave a measurement.",
}


def number(metric: str, value: float | None) -> str:
    if value is None:
        return "missing"
    if metric in ("memory", "gpu-memory"):
        return size(value)
    text = f"{value:,.0f}" if value == int(value) or abs(value) >= 1000 else f"{value:.4g}"
    return f"{text} s" if metric in ("time", "compile-time") else text


def _step(step: Step) -> str:
    before = plain(step.before)
    after = plain(step.after)
    span = f"after {before}, by {after}" if step.untested else f"from {before} to {after}"
    change = f"{number(step.metric, step.was)} to {number(step.metric, step.now)}"
    if step.interval and step.was:
        change += (
            f" ({(step.now - step.was) / abs(step.was):+.1%};"
            f" between {step.interval[0]:+.1%} and {step.interval[1]:+.1%})"
        )
    lines = [
        step.reason and f"- {plain(step.reason)}",
        step.untested and f"- No measurement between them: {', '.join(map(plain, step.untested))}.",
        step.releases and f"- Narrowed by nightlies from {' to '.join(map(plain, step.releases))}.",
        step.differing and f"- Packages that differ too: {describe_changes(step.differing)}.",
        *(describe_culprit(step.culprit) if step.culprit else ()),
    ]
    return "\n".join(
        [
            f"**{step.kind.capitalize()}** {span}: {change}.\n",
            *(x for x in lines if isinstance(x, str) and x),
        ]
    ).rstrip()


def render_history(found: MetricHistory) -> str:
    rows = (
        [plain(e.torch), number(found.metric, e.value), str(e.trials), plain(e.detail, 140)]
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


def _diff(title: str, text: str) -> str:
    lines = text.split("\n")
    more = ""
    if len(lines) > _DIFF_LINES:
        more = f"\n\n{len(lines) - _DIFF_LINES} more lines; --json has all."
    return (
        f"{title}:\n\n{block(chr(10).join(lines[:_DIFF_LINES]), 'diff')}{more}"
        if text
        else f"{title}: no difference."
    )


def render_comparison(found: Comparison) -> str:
    first, second = map(plain, found.torch)
    rows = [["outcome", *found.outcomes]]
    if any(found.failures):
        rows.append(["failure", *(plain(text or "", 120) for text in found.failures)])
    rows += [
        [plain(name), *(number(name, value) for value in both)]
        for name, both in found.metrics.items()
    ]
    lists = {
        f"Graph breaks only on {second}": found.new_graph_breaks,
        f"Graph breaks only on {first}": found.gone_graph_breaks,
        f"Failed guards only on {second}": found.new_guards,
        f"Failed guards only on {first}": found.gone_guards,
        "Logs for tlparse": found.traces,
    }
    parts = [
        f"### {plain(found.repro)}: {first} against {second} on {found.device}",
        table(["", first, second], rows),
        "Each number is from one run; `bisect --metric` repeats the noisy ones.",
        *(
            "\n".join([f"{title}:\n", *(f"- {code(item)}" for item in items)])
            for title, items in lists.items()
            if items
        ),
        f"Packages: {describe_changes(found.packages) or 'no difference'}.",
        _diff("Captured graphs", found.graph_diff),
        _diff("Generated code", found.code_diff),
    ]
    if found.ended == "budget":
        parts.append("The budget ran out, so some metrics are missing.")
    return "\n\n".join(parts)
