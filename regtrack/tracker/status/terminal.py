"""The status for a terminal: the answers first, then repros against builds."""

import string
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from regtrack.support.text import counted, one_line
from regtrack.tracker.evidence.history import NOT_RUN, OUTCOMES
from regtrack.tracker.status.answers import answers, nothing
from regtrack.tracker.status.table import SHOWN_STATES, Row, Status, Track

Paint = Callable[[str, str], str]  # text and its outcome, to the text in colour
_MARKS = {"pass": ".", "bug": "B", "other": "o", "skip": "s", "flaky": "F", "": " "}
_LEGEND = "B bug, . pass, o other error, s skip, F flaky, blank not run"


def _wrapped(text: str, width: int, indent: str = "  ") -> list[str]:
    wrapper = textwrap.TextWrapper(
        width, indent, indent + "  ", break_long_words=False, break_on_hyphens=False
    )
    lines = wrapper.wrap(text)
    return [line.replace("\xa0", " ") for line in lines]


def _joined(items: Sequence[str], separator: str, width: int, indent: str = "  ") -> list[str]:
    """Wrapped between the items only."""
    return _wrapped(separator.join(item.replace(" ", "\xa0") for item in items), width, indent)


def _name(row: Row, line: Track) -> str:
    return f"  with {line.variant}" if line.variant else one_line(row.name, 400)


def _matrix(status: Status, rows: list[Row], width: int, paint: Paint) -> list[str] | None:
    """Under the builds' names if those fit, else under letters, else not at all."""
    groups = status.collapsed(rows)
    spans = [status.span(*group) for group in groups]
    left = max(len(_name(row, line)) for row in rows for line in row.lines)
    room = width - left - max(len(status.headline(row, short=True)) for row in rows) - 4
    named = sum(max(len(span), 5) + 2 for span in spans) - 2 <= room
    if not named and len(groups) > min(room, len(string.ascii_letters)):
        return None
    heads = [span.ljust(5) for span in spans] if named else [*string.ascii_letters[: len(groups)]]
    gap = " " if 2 * len(groups) - 1 <= room else ""
    if named:
        gap = "  "
    text = [f"{'repro':<{left}}  {gap.join(heads)}  state"]
    for row in rows:
        for line in row.lines:
            outcomes = (OUTCOMES[line.cells[first]] for first, _ in groups)
            cells = (
                paint((outcome if named else _MARKS[outcome]).ljust(len(head)), outcome)
                for outcome, head in zip(outcomes, heads, strict=True)
            )
            state = "" if line.variant else status.headline(row, short=True)
            text.append(f"{_name(row, line):<{left}}  {gap.join(cells)}  {state}".rstrip())
    if named:
        return text
    keys = [f"{head} {span}" for head, span in zip(heads, spans, strict=True)]
    return [*text, "", *_joined(keys, ", ", width, ""), *_wrapped(_LEGEND, width, "")]


def _histories(status: Status, rows: list[Row], width: int) -> Iterator[str]:
    for row in rows:
        yield from _joined(
            [f"{one_line(row.name, 400)}:", status.headline(row, short=True)], " ", width, ""
        )
        for line in (line for line in row.lines if line.cells.strip(NOT_RUN)):
            lead = [f"with {line.variant}"] if line.variant else []
            yield from _joined([*lead, *status.history(line)], ", ", width, "    ")


def _changed(status: Status, width: int) -> Iterator[str]:
    for row in status.rows:
        yield from _wrapped(
            f"{one_line(row.name, 400)} ({row.device}): {status.headline(row, short=True)}",
            width,
            "",
        )
        for change in status.news(row):
            yield from _wrapped(status.describe(change), width, "    ")


def render_status(status: Status, width: int, paint: Paint) -> str:
    scripts = f"Left out {counted(status.scripts, 'one-off script')}; --scripts shows them."
    left_out = ["", scripts] if status.scripts else []
    if not status.rows and status.since is None:
        nothing_yet = "No results are stored. Try: regtrack run --all"
        return "\n".join(
            ["No stored result matches." if status.columns else nothing_yet, *left_out[1:]]
        )
    if status.since is not None:
        return "\n".join(_changed(status, width)) or "Nothing has changed since that build."
    text = []
    for question, items in answers(status):
        text += _wrapped(
            f"{question}:{'' if items else ' ' + nothing(status, question)}", width, ""
        )
        for name, answer, url in items:
            text += _wrapped(one_line(f"{name}: {answer} {url}", 2000), width)
    for device in sorted({row.device for row in status.rows}):
        rows = [row for row in status.rows if row.device == device]
        counts = Counter(row.shown_state for row in rows)
        tally = [f"{counts[state]} {state}" for state in SHOWN_STATES if counts[state]]
        text += [
            "",
            *_joined(
                [f"On {device}, {counted(len(rows), 'repro')}: {tally[0]}", *tally[1:]],
                ", ",
                width,
                "",
            ),
            "",
        ]
        text += _matrix(status, rows, width, paint) or _histories(status, rows, width)
    return "\n".join(text + left_out)
