"""What `ablate` found, as Markdown that reads well in a terminal."""

from regtrack.support.markup import code, plain, table
from regtrack.tools.ablate.result import Ablation
from regtrack.tracker.model.observation import Location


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
    if found.passing_rungs:
        sentences.append(f"It passes with {', '.join(map(code, found.passing_rungs))}.")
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
