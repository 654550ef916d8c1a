"""A repro's standing: all that its trials allow us to claim about it on one device."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from packaging.version import Version

from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.history import (
    BUG,
    FLAKY,
    NOT_RUN,
    OTHER,
    PASS,
    Column,
    History,
    OutcomeChange,
    changes_in,
)
from regtrack.tracker.evidence.ledger import Ledger, Standard
from regtrack.tracker.evidence.plain import counting
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.header import Reported
from regtrack.tracker.model.names import order
from regtrack.tracker.model.needs import is_for_cuda
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.signatures import Signature

_TRANSITIONS = ("regressed", "back again", "fixed")  # the states that compare two builds


class Doubt(StrEnum):
    """Why the issue of a repro that passes now may not be closed."""

    UNCONFIRMED = "too few trials have confirmed the fix"
    NEWER_REPORT = "it was reported on a newer build than any that is confirmed to pass"
    OTHER_SCRIPTS = "the report has other scripts, which are not shown to be fixed"
    OTHER_DEVICE = "only a trial on a real GPU can vouch for it"


class _Reading(NamedTuple):
    """A state, the column since which it has held, and a few words on it."""

    state: str
    since: int | None
    detail: str


@dataclass(frozen=True)
class Standing:
    """docs/status.md defines each state. The numbers are columns of the history."""

    history: History
    state: str
    detail: str
    since: int | None  # where the state began
    before: int | None  # the last with evidence before that
    newest: int | None  # the newest with an outcome
    changes: list[OutcomeChange]
    is_confirmed: bool  # false for a transition that rests on too few trials
    is_placed: bool  # the state began in one known build, as against after one and by another
    doubt: Doubt | None  # only of one that is fixed

    @property
    def can_be_closed(self) -> bool:
        """As far as this device goes."""
        return self.state == "fixed" and self.doubt is None

    @property
    def is_live(self) -> bool:
        """Whether the newest build that gave an outcome has the bug."""
        return self.newest is not None and self.history.cells[self.newest] in (BUG, FLAKY)

    def label(self, place: int | None) -> str:
        return "" if place is None else self.history.columns[place].label


def _flakiness(history: History, line: str) -> str:
    """Why the newest outcomes cannot be taken at face value, or an empty string."""
    counts = [history.counts[place] for place in history.counts if line[place] == FLAKY]
    if not counts:
        return ""
    bugs = sum(bugs for bugs, _ in counts)
    trials = sum(map(sum, counts))
    needed = odds.passes_to_rule_out(bugs / trials, 1 - odds.CONFIDENCE)
    streak = 0
    for place in range(line.rindex(FLAKY) + 1, len(line)):
        if line[place] == PASS:
            streak += history.counts.get(place, (0, 1))[1]
        elif line[place] == BUG:
            streak = 0
        if streak >= needed:  # that bug seems to have ended; whatever follows is another story
            return ""
    short = f"; {streak} of the {needed} passes needed since" if streak else ""
    return f"the bug showed in {bugs} of {trials} trials{short}"


def _read(history: History, line: str) -> _Reading:
    """`line` is the main line."""
    newest = len(line.rstrip(NOT_RUN)) - 1
    if newest < 0:
        return _Reading("not reproduced", None, "no stock trial has run to an outcome")
    if line[newest] != OTHER and (why := _flakiness(history, line)):
        return _Reading("flaky", line.index(FLAKY), why)
    line = line.replace(FLAKY, BUG)
    bug = line.rfind(BUG)
    passed = line.rfind(PASS)
    on_newest, last_bug, last_pass = (history.columns[n].label for n in (newest, bug, passed))
    if line[newest] == OTHER:
        since = line.index(OTHER, max(bug, passed) + 1)
        if passed >= 0:
            detail = f"passed on {last_pass}, now fails with another error"
            return _Reading("newly failing", since, detail)
        if bug < 0:
            return _Reading("stale", since, "never passed, and it fails only with other errors")
        changed_in = history.columns[since].label
        return _Reading("stale", since, f"never passed, and the error changed in {changed_in}")
    if line[newest] == PASS and bug < 0:
        return _Reading("not reproduced", None, f"passes on {on_newest}")
    if line[newest] == PASS:
        return _Reading("fixed", line.index(PASS, bug), f"last bug on {last_bug}")
    if passed < 0:
        return _Reading("open", line.index(BUG), f"bug on {on_newest}")
    state = "back again" if BUG in line[:passed] else "regressed"
    return _Reading(state, line.index(BUG, passed), f"last pass on {last_pass}")


def _confirmed_after(
    history: History, line: str, since: int, signature: Signature | None
) -> list[int]:
    """The builds from `since` on that are confirmed to differ from one before the transition.

    Both sides must have run on one machine, since a bug may belong to a processor.
    """
    repeated = [place for place, count in history.counts.items() if sum(count) > 1]
    repeated = [place for place in repeated if line[place] != NOT_RUN]
    # Only the stretch that ends at the transition speaks for its older side.
    like_now = BUG + FLAKY if line[since] != PASS else PASS
    start = max(line.rfind(cell, 0, since) for cell in like_now)
    earlier = [place for place in repeated if start < place < since]
    later = [place for place in repeated if place >= since]
    if not (earlier and later):
        return []
    samples = {}
    for place in {*earlier, *later, *(place for place in repeated if line[place] == FLAKY)}:
        trials = counting(history.trials(place), signature)
        samples[place] = [trial.sample(signature) for trial in trials]
    confirmed = []
    for machine in {sample.machine for place in later for sample in samples[place]}:
        ledger = Ledger(samples, machine, Standard())
        confirmed += [new for new in later if any(ledger.differ(old, new) for old in earlier)]
    return confirmed


def _doubt(repro: Repro, device: str, passing: Sequence[Column]) -> Doubt | None:
    """`passing` are the builds that are confirmed to lack the bug."""
    reported = repro.header.reported or Reported()
    if not passing:
        return Doubt.UNCONFIRMED
    if max(column.version for column in passing) < Version(order(reported.torch).public):
        return Doubt.NEWER_REPORT
    if device == Device.CUDA_SIM or (device != Device.CUDA and is_for_cuda(repro)):
        return Doubt.OTHER_DEVICE
    return Doubt.OTHER_SCRIPTS if reported.scripts > 1 else None


def standing_of(
    history: History, repro: Repro, device: str, signature: Signature | None
) -> Standing:
    line = history.main_line()
    state, since, detail = _read(history, line)
    before = max(line.rfind(cell, 0, since or 0) for cell in (PASS, BUG, FLAKY))
    confirmed = []
    if state in _TRANSITIONS and since is not None:
        confirmed = _confirmed_after(history, line, since, signature)
    passing = [history.columns[place] for place in confirmed]
    return Standing(
        history=history,
        state=state,
        detail=detail,
        since=since,
        before=before if before >= 0 else None,
        newest=len(line.rstrip(NOT_RUN)) - 1 if line.strip(NOT_RUN) else None,
        changes=changes_in(line),
        is_confirmed=state not in _TRANSITIONS or bool(confirmed),
        is_placed=since is None or before < 0 or history.are_neighbours(before, since),
        doubt=_doubt(repro, device, passing) if state == "fixed" else None,
    )
