"""What `reduce` and `ablate` found, as Markdown that reads well in a terminal."""

from regtrack.model.results.findings import Ablation, Reduction
from regtrack.report.markup import block, code, plain, table
from regtrack.support.text import counted

_ENDINGS = {
    "minimal": "No further edit keeps the bug.",
    "budget": "The budget ran out; a larger --budget may shrink it further.",
    "interrupted": "It was interrupted, and this is the best so far.",
}


def render_reduction(found: Reduction) -> str:
    good = f", and passes on {' and '.join(map(plain, found.good))}" * bool(found.good)
    notes = [
        "It shows the bug on"
        f" {plain(found.torch)}{good}"
        f"{'; confirmed cold' if found.confirmed else ', but was not confirmed cold'}.",
        f"{_ENDINGS[found.ended]} {counted(found.trials, 'trial')} took {found.seconds:.0f} s.",
        *(plain(note, 600) for note in found.notes),
        f"Saved as {code(found.file)}.",
    ]
    title = f"### {plain(found.repro)}: {found.lines_before} lines to {found.lines_after}"
    return "\n\n".join(
        [title, block(found.source, "python"), "\n".join(f"- {note}" for note in notes)]
    )


def describe_layer(found: Ablation) -> str:
    if not found.layer:
        return "No layer can be named."
    step = f", first at {code(found.step)}" if found.step else ""
    within = f" It needs {code(found.subsystem)}{step}." if found.subsystem else ""
    passing = [
        rung.name
        for rung in found.rungs
        if rung.outcome == "pass" and rung.name.startswith(("backend", "no compile"))
    ]
    below = f" It passes with {', '.join(map(code, passing))}." if passing else ""
    return f"The lowest layer that fails is **{found.layer}**.{below}{within}"


def render_ablation(found: Ablation) -> str:
    rows = ([plain(rung.name), rung.outcome, plain(rung.detail, 100)] for rung in found.rungs)
    parts = [
        f"### {plain(found.repro)} on {plain(found.torch)}, {found.device}",
        describe_layer(found),
        f"Works around it: {' or '.join(map(code, found.workarounds))}." * bool(found.workarounds),
        table(["rung", "outcome", "detail"], rows),
        "\n".join(f"- {plain(note, 600)}" for note in found.notes),
    ]
    return "\n\n".join(filter(None, parts))
