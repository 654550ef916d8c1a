"""The status as GitHub comments: one table of everything, or one comment for an issue."""

from collections.abc import Iterator
from itertools import chain

from regtrack.support import markup
from regtrack.support.markup import COMMENT_LIMIT, block, code, plain, safe_url, table
from regtrack.support.text import counted
from regtrack.tracker.comments.comment import Comment, Folded
from regtrack.tracker.comments.history import describe_transition
from regtrack.tracker.evidence.findings import current_bisections
from regtrack.tracker.evidence.history import OUTCOMES
from regtrack.tracker.model.findings import Findings
from regtrack.tracker.model.posting import Posting
from regtrack.tracker.status.answers import answers, nothing
from regtrack.tracker.status.table import Row, Status
from regtrack.tracker.store.store import Store

_MAX_COLUMNS = 12
_MAX_ANSWERS = 30
_MAX_RUNS = 40
_ROOM = COMMENT_LIMIT - 200  # for the line that says what was left out


def _length(text: str) -> int:
    return len(text.encode())


def _linked(name: str, url: str) -> str:
    return f"[{plain(name)}]({url})" if safe_url(url) else plain(name)


def _answers(status: Status) -> Iterator[str]:
    for question, items in answers(status):
        yield f"**{question}:**{'' if items else ' ' + plain(nothing(status, question))}\n"
        yield from (
            f"- {_linked(name, url)}: {plain(text)}" for name, text, url in items[:_MAX_ANSWERS]
        )
        if len(items) > _MAX_ANSWERS:
            yield f"- and {len(items) - _MAX_ANSWERS} more"
        if items:
            yield ""


def _table(status: Status) -> Iterator[str]:
    groups = status.collapsed(status.rows)
    wide = len(groups) > _MAX_COLUMNS
    builds = ["history"] if wide else [plain(status.span(*group)) for group in groups]
    yield table(["repro", "device", "state", *builds, "title"], [])
    for row in status.rows:
        for line in row.lines:
            history = [plain(", ".join(status.history(line)[-6:]))]
            cells = history if wide else [OUTCOMES[line.cells[first]] for first, _ in groups]
            name = _linked(row.name, row.repro.header.issue)
            device = plain(row.device)
            if line.variant:
                yield markup.row([f"{name} with {plain(line.variant)}", device, "", *cells, ""])
                continue
            state = plain(status.headline(row))
            if row.flag:
                state += f"; **{row.flag}**"
            yield markup.row([name, device, state, *cells, plain(row.repro.header.title, 100)])


def _names(status: Status, room: int) -> Iterator[str]:
    """When the table is too long: each repro once, under its state, as far as there is room."""
    for number, row in enumerate(status.rows):
        heading = number == 0 or row.shown_state != status.rows[number - 1].shown_state
        line = f"- {plain(row.name)} ({plain(row.device)})"
        if heading:
            line = f"\n#### {row.shown_state.capitalize()}\n\n{line}"
        if (room := room - _length(line) - 1) < 0:
            yield (
                f"\n{len(status.rows) - number} more did not fit in a comment; the HTML export has"
                " all."
            )
            return
        yield line


def render_markdown(status: Status) -> str:
    repros = counted(len({row.repro_id for row in status.rows}), "repro")
    top = [
        f"### regtrack: {repros} on {counted(len(status.with_results()), 'build')}\n",
        *_answers(status),
    ]
    whole = "\n".join(chain(top, _table(status)))
    if _length(whole) < _ROOM:
        return whole + "\n"
    top = top if _length("\n".join(top)) < _ROOM // 2 else top[:1]
    return "\n".join(chain(top, _names(status, _ROOM - _length("\n".join(top))))) + "\n"


def _on_device(status: Status, row: Row) -> Iterator[str]:
    yield f"**On {plain(row.device)}: {plain(status.headline(row))}** ({plain(row.detail)})."
    stock = [("stock", run) for run in row.stock.runs()]
    others = [(line.variant, run) for line in row.patched for run in line.runs()]
    cells = (
        [plain(status.span(run.first, run.last)), plain(variant), run.outcome, str(run.builds)]
        for variant, run in stock[-_MAX_RUNS:] + others[:_MAX_RUNS]
    )
    yield table(["torch", "with", "outcome", "builds run"], cells)
    if row.failure:
        yield f"Newest failure: {code(row.failure)}"


def _findings(found: Findings) -> Iterator[str]:
    if found.layer:
        yield f"Layer: {plain(found.layer)}."
    if found.workarounds:
        yield f"Workaround: {' or '.join(map(code, found.workarounds))}."
    if found.culprit:
        functions = (f"{code(each.name)} in {code(each.file)}" for each in found.culprit)
        yield f"Proven culprit: {', '.join(functions)}."
    if found.reduced:
        yield "The reduced script:"
        yield block(found.reduced, "python")


def render_comment(status: Status, store: Store, posting: Posting) -> str:
    """For the status of one repro."""
    rows = status.rows
    repro = rows[0].repro
    parts: list[str | Folded] = [f"### {plain(repro.header.title or rows[0].name)}"]
    parts += [part for row in rows for part in _on_device(status, row)]
    bisections = [] if rows[0].edited else [*current_bisections(store, repro, repro.signature)]
    transitions = posting.fit_result(bisections[0]).transitions if bisections else []
    parts += map(describe_transition, transitions)
    parts += _findings(rows[0].findings)
    parts.append(Folded("The script", rows[0].source, "python"))
    return Comment(parts).markdown("status")
