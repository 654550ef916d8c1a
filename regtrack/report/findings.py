"""What `reduce` and `ablate` found, as Markdown that reads well in a terminal."""

from regtrack.model.observation import Location
from regtrack.model.results.findings import Ablation, Reduction
from regtrack.report.markup import block, code, plain, table
from regtrack.support.text import counted

_ENDINGS = {
    "minimal": "No further edit keeps the bug.",
    "budget": "The budget ran out; a larger --budget may shrink it further.",
    "interrupted": "It was interrupted, and this is the best so far.",
}


def render_reduction(found: Reduction) -> str:
    good = f", and passes on {' and '.join(map(plain, found.good))}" if found.good else ""
    notes = [
        "It shows the bug on"
        f" {plain(found.torch)}{good}"
        f"{'; confirmed cold' if found.confirmed else ', but was not confirmed cold'}.",
        f"{_ENDINGS[found.ended]} {counted(found.trials, 'trial')} took {found.seconds:.0f} s.",
        *(plain(note, 600) for note in found.notes),
        f"Saved as {code(found.file)}.",
    ]
    if found.test and found.test.upstream_file:
        notes.append(f"In PyTorch it belongs in {code(found.test.upstream_file)}.")
    shown = found.test.source if found.test else found.source
    title = f"### {plain(found.repro)}: {found.lines_before} lines to {found.lines_after}"
    return "\n\n".join([title, block(shown, "python"), "\n".join(f"- {note}" for note in notes)])


def describe_location(found: Location) -> str:
    where = f"The value first goes wrong in graph {found.graph}, {found.direction}"
    if not found.operator:
        return f"{where}. No part of that graph is wrong by itself, so no operator is named."
    text = f"{where}, at {code(found.operator)}"
    if found.among > 1:
        text += f" or one of the {found.among - 1} operators before it"
    if found.file:
        text += f", from {plain(found.file)}:{found.line}"
    if found.code:
        text += f" ({code(found.code)})"
    if found.kernels:
        text += f". It is computed in {' or '.join(map(code, found.kernels))}"
    return f"{text}."


def describe_layer(found: Ablation) -> str:
    if not found.layer:
        return "No layer can be named."
    sentences = [f"The lowest layer that fails is **{found.layer}**."]
    lower = [rung for rung in found.rungs if rung.name.startswith(("backend", "no compile"))]
    if passing := [rung.name for rung in lower if rung.outcome == "pass"]:
        sentences.append(f"It passes with {', '.join(map(code, passing))}.")
    if found.subsystem:
        step = f", first at {code(found.step)}" if found.step else ""
        sentences.append(f"It needs {code(found.subsystem)}{step}.")
    if found.location:
        sentences.append(describe_location(found.location))
    return " ".join(sentences)


def render_ablation(found: Ablation) -> str:
    parts = [
        f"### {plain(found.repro)} on {plain(found.torch)}, {found.device}",
        describe_layer(found),
    ]
    if found.workarounds:
        parts.append(f"Works around it: {' or '.join(map(code, found.workarounds))}.")
    rows = ([plain(rung.name), rung.outcome, plain(rung.detail, 100)] for rung in found.rungs)
    parts.append(table(["rung", "outcome", "detail"], rows))
    if found.notes:
        parts.append("\n".join(f"- {plain(note, 600)}" for note in found.notes))
    return "\n\n".join(parts)
