"""What `explain` found, as Markdown that reads well in a terminal."""

import shlex

from regtrack.model.results.findings import Explanation
from regtrack.report.bisection import describe_commit
from regtrack.report.markup import block, code, plain
from regtrack.support.text import counted


def _evidence(found: Explanation) -> list[str]:
    stages = ", ".join(f"{stage} {count}" for stage, count in found.stages.items() if count)
    same = (
        f"as many graphs in each stage as the passing build ({stages})"
        if stages
        else "no graph, like the passing build"
    )
    lines = [
        f"The patched build passes in new processes and compiles {same}, with no new graph break"
        " or fall back to eager."
    ]
    if found.reverse == "bug":
        lines.append(f"The reverse transplant brings the bug to {plain(found.passing)}.")
    else:
        lines.append(
            f"The reverse transplant leaves {plain(found.passing)} at {found.reverse}, so other"
            " changes play a part there."
        )
    if found.helpers:
        names = ", ".join(dict.fromkeys(code(helper.name) for helper in found.helpers))
        lines.append(f"The patch also adds what they need: {names}.")
    if not found.minimal:
        lines.append("A smaller set may do: there was no time to try them all.")
    return lines


def render_explanation(found: Explanation, argument: str) -> str:
    failing, passing = plain(found.failing), plain(found.passing)
    functions = [f"{code(function.name)} in {code(function.file)}" for function in found.functions]
    if found.proven:
        verdict = f"**Proven.** Moving this from {passing} into {failing} cures it:"
        listed = [f"- {line}" for line in functions]
    else:
        verdict = "**Unproven.** " + (
            "Suspects, likeliest first:" if functions else "No function that it executes differs."
        )
        listed = [f"{number}. {line}" for number, line in enumerate(functions, 1)]
    notes = [
        *(_evidence(found) if found.proven else ()),
        *(f"Touched by {describe_commit(commit)}" for commit in found.commits),
        *(plain(note, 600) for note in found.notes),
        f"Executed functions that differ: {found.differing}. {counted(found.trials, 'trial')} on"
        f" {found.device} took {found.seconds:.0f} s.",
    ]
    command = ["regtrack", "run", argument, "--torch", found.failing, "--patch", found.patch or ""]
    parts = [
        f"### {plain(found.repro)}: bug on {failing}, pass on {passing}",
        verdict,
        "\n".join(listed),
        block(found.diff, "diff") if found.diff else "",
        "\n".join(f"- {note}" for note in notes),
        block(shlex.join(command), "sh") if found.patch else "",
    ]
    return "\n\n".join(filter(None, parts))
