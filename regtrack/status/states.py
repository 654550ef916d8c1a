"""From a row's outcomes to its state. Pure."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from regtrack.search import odds
from regtrack.status.model import (
    BUG,
    FLAKY,
    NOT_RUN,
    OTHER,
    OUTCOMES,
    PASS,
    SKIP,
    Change,
    Column,
    Track,
)

_RISK = 0.05


class Reading(NamedTuple):
    """A row's state, and the column since which that has held."""

    state: str
    since: int | None
    detail: str


def main_line(cells: str, columns: Sequence[Column]) -> str:
    """The outcomes, less those of releases that differ from main on both sides of their branch.

    A cherry-pick makes a release pass before the nightlies that sort after it do.
    """
    line = cells.replace(SKIP, NOT_RUN)
    for found in re.finditer(r"([pbof])\.*(?!\1)([pbof](?:\.*(?!\1)[pbof])*)\.*(?=\1)", line):
        between = (n for n in range(*found.span(2)) if line[n] != NOT_RUN)
        ends = columns[found.start()].nightly and columns[found.end()].nightly
        if ends and not any(columns[n].version.is_prerelease for n in between):
            line = line[: found.start(2)] + NOT_RUN * len(found[2]) + line[found.end(2) :]
    return line


def changes(line: str) -> list[Change]:
    return [
        Change(found.start(), found.end(), OUTCOMES[found[1]], OUTCOMES[found[2]])
        for found in re.finditer(r"([pbof])\.*(?=(?!\1)([pbof]))", line)
    ]


def _flakiness(stock: Track, line: str) -> str:
    """Why the newest outcomes cannot be taken at face value, or an empty string."""
    counts = [stock.counts[n] for n in stock.counts if line[n] == FLAKY]
    if not counts:
        return ""
    bugs = sum(c[0] for c in counts)
    trials = sum(map(sum, counts))
    needed = odds.passes_to_rule_out(bugs / trials, _RISK)
    later = range(line.rindex(FLAKY) + 1, len(line))
    streak = 0
    for place in (n for n in later if line[n] in (PASS, BUG)):
        if streak >= needed:  # that bug ended; whatever follows is another story
            break
        streak = streak + stock.counts.get(place, (0, 1))[1] if line[place] == PASS else 0
    if streak >= needed:
        return ""
    short = f"; {streak} of the {needed} passes needed since" if streak else ""
    return f"the bug showed in {bugs} of {trials} trials{short}"


def read(stock: Track, line: str, columns: Sequence[Column]) -> Reading:
    """`line` is the main line of `stock`."""
    newest = len(line.rstrip(NOT_RUN)) - 1
    if newest < 0:
        return Reading("not reproduced", None, "no stock trial has run to an outcome")
    on = f"on {columns[newest].label}"
    if line[newest] != OTHER and (why := _flakiness(stock, line)):
        return Reading("flaky", line.index(FLAKY), why)
    line = line.replace(FLAKY, BUG)
    bug = line.rfind(BUG)
    passed = line.rfind(PASS)
    if line[newest] == OTHER:
        since = line.index(OTHER, max(bug, passed) + 1)
        if passed >= 0:
            return Reading(
                "newly failing",
                since,
                f"passed on {columns[passed].label}, now fails with another error",
            )
        changed = (
            f"the error changed in {columns[since].label}"
            if bug >= 0
            else "it fails only with other errors"
        )
        return Reading("stale", since, f"never passed, and {changed}")
    if line[newest] == PASS:
        if bug < 0:
            return Reading("not reproduced", None, f"passes {on}")
        return Reading("fixed", line.index(PASS, bug), f"last bug on {columns[bug].label}")
    if passed < 0:
        return Reading("open", line.index(BUG), f"bug {on}")
    state = "back again" if BUG in line[:passed] else "regressed"
    return Reading(state, line.index(BUG, passed), f"last pass on {columns[passed].label}")
