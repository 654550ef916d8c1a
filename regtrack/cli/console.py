"""Results go to stdout and progress to stderr. Whatever is printed here stays plain text."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO, TypeVar

import msgspec
import typer

from regtrack.support.errors import RegtrackError
from regtrack.support.progress import Progress
from regtrack.support.text import printable, size

if TYPE_CHECKING:
    from regtrack.tracker.model.posting import Posting

T = TypeVar("T")
_COLOURS = {
    "pass": "green",
    "bug": "red",
    "other": "yellow",
    "ok": "green",
    "problem": "red",
    "flaky": "magenta",
}


def _coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def paint(text: str, meaning: str) -> str:
    """Colour only ever repeats what the text says."""
    colour = _COLOURS.get(meaning)
    return typer.style(text, fg=colour) if colour and _coloured(sys.stdout) else text


def out(text: str = "") -> None:
    print(printable(text))


def note(text: str) -> None:
    print(printable(text) + "\n", end="", file=sys.stderr, flush=True)  # one write, for threads


def complain(error: RegtrackError) -> None:
    note(f"error: {error}" + (f"\n  {error.tip}" if error.tip else ""))


def out_json(value: object) -> None:
    import json

    print(json.dumps(msgspec.to_builtins(value), indent=2))


def out_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns that are never cut or wrapped, so that pipes get whole names."""
    lines = [[" ".join(printable(cell).split()) for cell in row] for row in (head, *rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(head))]
    for line in lines:
        cells = (
            paint(cell, cell) + " " * (width - len(cell))
            for cell, width in zip(line, widths, strict=True)
        )
        print("  ".join(cells).rstrip())


def answer(
    data: object,
    kind: type[T],
    render: Callable[[T], str],
    as_json: bool,
    posting: "Posting | None" = None,
) -> T:
    """Print what a Session method returned, and give it back with its types.

    With `posting`, the text is for pasting into an issue.
    """
    typed = msgspec.convert(data, kind)
    if as_json:
        out_json(data)
    else:
        out(render(posting.fit_result(typed) if posting else typed))
    return typed


class TerminalProgress(Progress):
    """Progress on standard error, with questions and bars where that is a terminal."""

    def __init__(self) -> None:
        super().__init__(note)

    def ask(self, question: str) -> bool:
        return sys.stdin.isatty() and typer.confirm(printable(question), err=True)

    @contextmanager
    def transfer(self, name: str, total: int | None) -> Iterator[Callable[[int], None]]:
        if not sys.stderr.isatty():
            note(f"Downloading {name}" + (f" ({size(total)})" if total else ""))
            yield lambda done: None
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn("Downloading {task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
        )
        with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(name, total=total)
            yield lambda done: bar.update(task, completed=done)
