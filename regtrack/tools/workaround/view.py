"""What `workaround` found, as Markdown that reads well in a terminal."""

from collections.abc import Iterator

from regtrack.support.markup import block, plain
from regtrack.support.text import counted
from regtrack.tools.workaround.result import Workaround, Workarounds
from regtrack.tracker.comments.ownership import origins, whose


def _cost(found: Workaround) -> str:
    if not found.operators:
        return f"It still makes {counted(found.graphs, 'graph')}."
    kept = counted(found.operators, "operator")
    if found.operators_before and found.operators < found.operators_before:
        kept = f"{found.operators} of {found.operators_before} operators"
    under = " by Inductor" if found.keeps_inductor else ""
    return f"It leaves {kept} compiled{under}, in {counted(found.graphs, 'graph')}."


def describe_workarounds(found: Workarounds) -> Iterator[str]:
    """A paragraph or a block at a time."""
    for edit in found.edits:
        yield f"This edit keeps one graph. {plain(edit.assumes, 600)}".rstrip()
        yield block(edit.diff, "diff")
        small = [str(size) for size in edit.sizes if size <= 2]
        among = f" Among them, a size that is data was {', '.join(small)}." if small else ""
        yield (
            "In eager it equals the original, in values and gradients, on"
            f" {counted(edit.inputs, 'input')}: the script's own and variations of them.{among}"
        )
    if found.data_dependence and not found.edits:
        yield "No edit of the source was found that keeps one graph."
    for each in found.workarounds:
        yield f"{plain(each.summary, 300)}. {_cost(each)} To do so before the script:"
        yield block(each.code, "python")
    for name in found.fixes:
        yield f"With regtrack's fix {plain(name)}, all stays compiled:"
        code = f"import torch_fixes  # from: regtrack fixes export {name}\n\ntorch_fixes.apply()"
        yield block(code, "python")
    if found.release:
        yield f"It passes as it is on torch {plain(found.release)}."
    others = [(k, did) for k, did in found.releases_tried.items() if k != found.release]
    if others:
        yield "\n".join(f"- torch {plain(label)} {plain(did, 300)}" for label, did in others)
    if not (found.workarounds or found.fixes or found.edits):
        yield f"Nothing that was tried avoids it on {plain(found.torch)} with the compiler on."


def render_workarounds(found: Workarounds) -> str:
    parts = [f"### {plain(found.repro)} on {plain(found.torch)}, {found.device}"]
    if found.data_dependence:
        sentences = [whose(found.data_dependence), *origins(found.data_dependence)]
        parts.append(plain(" ".join(sentences), 2000))
    parts += describe_workarounds(found)
    notes = [plain(note, 600) for note in found.notes]
    if found.workarounds:
        how = " and under plain Python" if all(each.plain for each in found.workarounds) else ""
        notes.insert(0, f"Each change passed when compared with eager{how}.")
    if notes:
        parts.append("\n".join(f"- {note}" for note in notes))
    return "\n\n".join(parts)
