"""One repro's outcomes on one device, build by build."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from packaging.version import Version

from regtrack.tracker.evidence.plain import counting
from regtrack.tracker.evidence.verdict import Verdict, settle
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.names import adjacent, day_of, order
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

# One character for each build, so that a year of nightlies stays small.
PASS = "p"
BUG = "b"
OTHER = "o"
SKIP = "s"
FLAKY = "f"
NOT_RUN = "."
OUTCOMES = {PASS: "pass", BUG: "bug", OTHER: "other", SKIP: "skip", FLAKY: "flaky", NOT_RUN: ""}


class Column(NamedTuple):
    """One build in a history."""

    label: str  # unique
    short: str  # a nightly's date, where that is unique too
    version: Version
    nightly: bool


class OutcomeChange(NamedTuple):
    """Two columns between which the outcome changes."""

    before: int  # columns
    after: int
    was: str  # outcomes
    now: str


def letter_of(verdict: Verdict) -> str:
    return FLAKY if verdict.flaky else verdict.outcome[0]


@dataclass(frozen=True)
class History:
    """The outcomes, oldest first, and the way to the trials behind them."""

    columns: Sequence[Column]
    cells: str
    counts: Mapping[int, tuple[int, int]]  # bugs and passes, of the builds with several trials
    trials: Callable[[int], Sequence[Trial]]  # of such a build, hooked and plain

    @classmethod
    def of(cls, trials: Sequence[Trial], signature: Signature | None) -> "History":
        """Builds of one version stay in the order of their first trials here."""
        by_label: dict[str, list[Trial]] = defaultdict(list)
        for trial in sorted(trials, key=lambda trial: order(trial.build.version)):
            by_label[trial.build.label].append(trial)
        groups = [group for group in by_label.values() if {t.mode for t in group} != {"plain"}]
        columns = []
        verdicts = []
        for group in groups:
            build = group[0].build
            version = order(build.version)
            columns.append(Column(build.label, build.label, version, day_of(version) is not None))
            counted = counting(group, signature) or group
            verdicts.append(settle([trial.sample(signature) for trial in counted]))
        counts = {place: (each.bugs, each.passes) for place, each in enumerate(verdicts)}
        return cls(columns, "".join(map(letter_of, verdicts)), counts, groups.__getitem__)

    def outcomes(self) -> dict[str, str]:
        """By build. One sighting of a flaky bug makes its build `bug`."""
        cells = zip(self.columns, self.cells.replace(FLAKY, BUG), strict=True)
        return {column.label: OUTCOMES[cell] for column, cell in cells if cell != NOT_RUN}

    def newest_bug(self, signature: Signature | None) -> Failure | None:
        """The failure on the newest build that has the bug. A plain trial knows the least of it."""
        place = max(self.cells.rfind(BUG), self.cells.rfind(FLAKY))
        trials = self.trials(place) if place >= 0 else []
        for trial in sorted(trials, key=lambda trial: (trial.mode == "plain", -trial.id)):
            outcome, why = decide(trial.failure, signature)
            if outcome == "bug":
                return why
        return None

    def main_line(self) -> str:
        """The outcomes, less skips, and less releases that differ from main on both sides.

        A cherry-pick makes a release pass before the nightlies that sort after it do.
        """
        line = list(self.cells.replace(SKIP, NOT_RUN))
        ran = [place for place, cell in enumerate(line) if cell != NOT_RUN]
        on_main = [place for place in ran if self.columns[place].version.is_prerelease]
        for before, after in pairwise(on_main):
            are_nightlies = self.columns[before].nightly and self.columns[after].nightly
            if after > before + 1 and are_nightlies and line[before] == line[after]:
                for release in range(before + 1, after):
                    if line[release] != line[before]:
                        line[release] = NOT_RUN
        return "".join(line)

    def are_neighbours(self, before: int, after: int) -> bool:
        """Whether no build of their kind lies between two, as far as is known."""
        first = self.columns[before]
        last = self.columns[after]
        ends = first.version.public, last.version.public
        between = (
            each for each in self.columns[before + 1 : after] if each.nightly == last.nightly
        )
        is_skipping = any(column.version.public not in ends for column in between)
        return adjacent(first.version, last.version) and not is_skipping


def changes_in(line: str) -> list[OutcomeChange]:
    found = []
    before = None
    for place, cell in enumerate(line):
        if cell == NOT_RUN:
            continue
        if before is not None and cell != line[before]:
            found.append(OutcomeChange(before, place, OUTCOMES[line[before]], OUTCOMES[cell]))
        before = place
    return found
