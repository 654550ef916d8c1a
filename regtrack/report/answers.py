"""A triager's first questions, answered in plain text that each view makes inert in its own way."""

from typing import NamedTuple

from regtrack.report.markup import safe_url
from regtrack.status.model import CLOSED_BUT_FAILING, OPEN_BUT_FIXED, Row, Status


class Answer(NamedTuple):
    name: str
    text: str
    url: str


def answers(status: Status) -> list[tuple[str, list[Answer]]]:
    several = len({row.device for row in status.rows}) > 1

    def answer(row: Row, text: str) -> Answer:
        return Answer(
            row.name + f" ({row.device})" * several, text, safe_url(row.repro.header.issue)
        )

    def failing(row: Row) -> str:
        return (
            f"fails on {status.columns[row.newest or 0].short}"
            + f" ({status.headline(row, short=True)})" * (row.state != "open")
        )

    found = [
        (
            "Broke in the newest build",
            [answer(row, status.describe(row.changes[-1])) for row in status.broke()],
        ),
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
    duplicates = [
        Answer(
            ", ".join(row.name for row in group),
            f"same signature; {status.describe(group[0].changes[-1])}",
            "",
        )
        for group in status.duplicates()
    ]
    return found + [("Likely duplicates", duplicates)] * bool(duplicates)
