"""A triager's first questions, answered in plain text that each view makes inert in its own way."""

from typing import NamedTuple

from regtrack.support.markup import safe_url
from regtrack.support.text import counted
from regtrack.tracker.status.duplicates import Duplicates
from regtrack.tracker.status.table import (
    CLOSED_BUT_FAILING,
    OPEN_BUT_FIXED,
    OPEN_BUT_PASSING,
    Row,
    Status,
)

BROKE = "Broke in the newest build"


class Answer(NamedTuple):
    """One repro in the answer to a question such as "What broke?"."""

    name: str
    text: str
    url: str


def nothing(status: Status, question: str) -> str:
    """What to say in place of an empty list."""
    if question != BROKE or not status.columns:
        return "none"
    total = len({row.repro_id for row in status.rows})
    return (
        f"none ({status.ran_on_newest()} of {counted(total, 'repro')} ran on"
        f" {status.columns[-1].short})"
    )


def answers(status: Status) -> list[tuple[str, list[Answer]]]:
    several = len({row.device for row in status.rows}) > 1

    def answer(row: Row, text: str) -> Answer:
        name = f"{row.name} ({row.device})" if several else row.name
        return Answer(name, text, safe_url(row.repro.header.issue))

    def failing(row: Row) -> str:
        text = f"fails on {status.columns[row.newest or 0].short}"
        if row.state != "open":
            text += f"; {status.headline(row, short=True)}"
        return text

    def broken(row: Row) -> str:
        text = status.describe(row.changes[-1])
        return text if row.standing.is_confirmed else f"{text} (unconfirmed)"

    found = [
        (BROKE, [answer(row, broken(row)) for row in status.broke()]),
        (
            f"Can be closed ({OPEN_BUT_FIXED})",
            [
                answer(row, status.headline(row, short=True))
                for row in status.flagged(OPEN_BUT_FIXED)
            ],
        ),
        (
            CLOSED_BUT_FAILING.capitalize(),
            [answer(row, failing(row)) for row in status.flagged(CLOSED_BUT_FAILING)],
        ),
    ]
    passing = [
        answer(row, f"{status.headline(row, short=True)}; {row.standing.doubt}")
        for row in status.flagged(OPEN_BUT_PASSING)
    ]
    if passing:
        found.append(("Passing, but not to be closed yet", passing))
    duplicates = [
        Answer(", ".join(row.name for row in rows), why, "")
        for rows, why in Duplicates(status).groups()
    ]
    if duplicates:
        found.append(("Likely duplicates", duplicates))
    return found
