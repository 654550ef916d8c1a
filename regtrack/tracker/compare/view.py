"""What `compare` found, as Markdown that reads well in a terminal."""

from regtrack.support.markup import block, code, plain, table
from regtrack.tracker.comments.history import describe_changes
from regtrack.tracker.compare.result import Comparison
from regtrack.tracker.model.measurements import in_words

_DIFF_LINES = 300


def _diff(title: str, text: str) -> str:
    if not text:
        return f"{title}: no difference."
    lines = text.split("\n")
    parts = [f"{title}:", block("\n".join(lines[:_DIFF_LINES]), "diff")]
    if len(lines) > _DIFF_LINES:
        parts.append(f"{len(lines) - _DIFF_LINES} more lines; --json has all.")
    return "\n\n".join(parts)


def render_comparison(found: Comparison) -> str:
    first, second = map(plain, found.torch)
    rows = [["outcome", *found.outcomes]]
    if any(found.failures):
        rows.append(["failure", *(plain(text or "", 120) for text in found.failures)])
    rows += [
        [plain(name), *(in_words(name, value) for value in both)]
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
