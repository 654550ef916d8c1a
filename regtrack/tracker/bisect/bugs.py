"""The search for a signature: where along an axis a repro goes from `pass` to `bug`, or back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from regtrack.support.budget import HaltError
from regtrack.support.progress import Progress
from regtrack.support.text import counted
from regtrack.tracker.bisect.axis import Axis, Change, Trend
from regtrack.tracker.bisect.line import Boundary, Finding, Policy, search
from regtrack.tracker.bisect.previews import Previewer
from regtrack.tracker.bisect.probing import line_of
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.prober import Prober
from regtrack.tracker.model.bisection import Side, Transition
from regtrack.tracker.model.judging import is_settled, learn_from
from regtrack.tracker.model.names import order

_TRENDS: dict[tuple[str, str], Trend] = {
    ("pass", "bug"): "up",
    ("bug", "pass"): "down",
    ("pass", "pass"): "same",
    ("bug", "bug"): "same",
}


@dataclass(frozen=True)
class Searched:
    """One axis, and what the search found on it."""

    axis: Axis
    finding: Finding

    @property
    def tried(self) -> list[Point]:
        return [self.axis.points[place] for place in sorted(self.finding.ledger.samples)]


class BugSearch:
    """Searches one axis after another for one repro, and learns its signature if it has none."""

    def __init__(
        self, prober: Prober, previewer: Previewer, progress: Progress, policy: Policy
    ) -> None:
        self.prober = prober
        self.policy = policy
        self.searched: list[Searched] = []  # every axis but those of commits
        self.notes: list[str] = []
        self.learned = False
        self._previewer = previewer
        self._progress = progress
        self._symptom = prober.signature  # only a failure of its kind may be learned

    @property
    def states(self) -> set[str]:
        """The outcomes that were seen."""
        return {self.prober.state(point) for each in self.searched for point in each.tried}

    @property
    def passes_needed(self) -> int:
        """Once a repro has proved flaky, no later axis trusts a single pass."""
        ledgers = [each.finding.ledger for each in self.searched]
        return max([self.policy.repeat, *(each.passes_needed for each in ledgers if each.flaky())])

    @property
    def may_hide(self) -> bool:
        return self.passes_needed > 1

    def describe(self, point: Point) -> str:
        return self.prober.state(point)

    def trend(self, before: Point, after: Point) -> Trend:
        self.prober.look(before)
        self.prober.look(after)
        return _TRENDS.get((self.prober.state(before), self.prober.state(after)), "unknown")

    def along(self, axis: Axis, *, narrowing: bool) -> list[Change[Transition]]:
        policy = replace(self.policy, insist=self.policy.insist and not self.searched)
        if narrowing:
            policy = replace(policy, repeat=self.passes_needed, samples=0)
        if axis.kind == "commit":
            done = Searched(axis, search(line_of(self.prober, axis), replace(policy, scan=False)))
        else:
            done = self._search(axis, policy)
            self.searched.append(done)
        return [self._change(done.axis, boundary) for boundary in done.finding.boundaries]

    def _search(self, axis: Axis, policy: Policy) -> Searched:
        count = counted(len(axis.points), "build" if axis.kind == "nightly" else axis.noun)
        self._progress.say(f"Searching {count} from {axis.first.label} to {axis.last.label}")
        learning = not is_settled(self.prober.signature)
        with suppress(HaltError):  # the search below then ends at once, with what is known
            if axis.kind == "nightly" and (done := self._by_previews(axis, policy)):
                return done
            if learning:
                self._learn_from_newest(axis)
        finding = search(line_of(self.prober, axis), policy)
        while learning and self._learn(axis.points):
            finding = search(line_of(self.prober, axis), policy)
        return Searched(axis, finding)

    def _learn_from_newest(self, axis: Axis) -> None:
        """Try the newest point and then each landmark, until one fails."""
        prober = self.prober
        places = sorted({len(axis.points) - 1, *(axis.landmarks or ())}, reverse=True)
        for place in places:
            if not prober.samples(axis.points[place]):
                prober.probe(axis.points[place])
            if self._learn(axis.points[place:]):
                return

    def _learn(self, points: Sequence[Point]) -> bool:
        """Take the signature from the newest point that fails. Returns whether it changed."""
        for point in reversed(points):
            for trial in reversed(self.prober.known(point)):
                signature = learn_from(trial.failure, self._symptom)
                if signature is None:
                    continue
                if signature == self.prober.signature:
                    return False
                self.prober.signature = signature
                self.learned = True
                self._progress.say(f"Learned the signature from {point.label}: {signature}")
                return True
        return False

    def _by_previews(self, axis: Axis, policy: Policy) -> Searched | None:
        """Confirm on whole wheels the boundary that previews point to. None if that fails."""
        prober = self.prober

        def learn_from_newest() -> None:
            if not is_settled(prober.signature):
                self._learn([axis.last])

        guess = self._previewer.guess(prober, axis, policy, learn_from_newest)
        if guess is None:
            return None
        policy = replace(policy, samples=0, insist=False)
        prober.probe_together(guess.points[::-1], policy.standard().per_side)
        if not is_settled(prober.signature):  # the newest build passes, so none has taught it yet
            self._learn(guess.points)
        finding = search(line_of(prober, guess), policy)
        if not finding.boundaries or prober.state(guess.last) != prober.state(axis.last):
            self._progress.say(
                "The whole wheels disagree with the previews; going on with whole wheels"
            )
            return None
        self.notes.append(
            f"The other nightlies from {axis.first.label} to {axis.last.label} were only"
            " previewed, by their Python files over another's binaries."
            " A change that was undone would not show."
        )
        return Searched(guess, finding)

    def _side(self, point: Point) -> Side:
        return point.side(next((trial.build.git for trial in self.prober.known(point)), None))

    def _change(self, axis: Axis, boundary: Boundary) -> Change[Transition]:
        before, *between, after = axis.points[boundary.before : boundary.after + 1]
        transition = Transition(
            kind=boundary.kind,
            before=before.label,
            after=after.label,
            untested=[point.label for point in between],
            confirmed=boundary.confirmed,
            sides=(self._side(before), self._side(after)),
            compare=None,
        )
        was, now = (order(point.base.version).local or "default" for point in (before, after))
        if was != now and all(side.wheel for side in transition.sides):
            transition.channels = was, now
        trend: Trend = "up" if boundary.kind == "regressed" else "down"
        return Change(before, after, trend, float(boundary.confirmed), transition)
