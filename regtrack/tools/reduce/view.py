"""What `reduce` found, as Markdown that reads well in a terminal."""

from regtrack.support.markup import block, code, plain
from regtrack.support.text import counted
from regtrack.tools.reduce.result import Reduction

_ENDINGS = {
    "minimal": "No further edit keeps the bug.",
    "budget": "The budget ran out; a larger --budget may shrink it further.",
    "interrupted": "It was interrupted, and this is the best so far.",
}


def render_reduction(found: Reduction) -> str:
    good = f", and passes on {' and '.join(map(plain, found.good))}" if found.good else ""
    sure = "; confirmed in a new process" if found.confirmed else ", which is unconfirmed"
    notes = [
        f"It shows the bug on {plain(found.torch)}{good}{sure}.",
        f"{_ENDINGS[found.ended]} {counted(found.trials, 'trial')} took {found.seconds:.0f} s.",
        *(plain(note, 600) for note in found.notes),
        f"Saved as {code(found.file)}.",
    ]
    if found.test and found.test.upstream_file:
        notes.append(f"In PyTorch it belongs in {code(found.test.upstream_file)}.")
    shown = found.test.source if found.test else found.source
    title = f"### {plain(found.repro)}: {found.lines_before} lines to {found.lines_after}"
    return "\n\n".join([title, block(shown, "python"), "\n".join(f"- {note}" for note in notes)])
