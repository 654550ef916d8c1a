"""Find the transitions in one line of builds, oldest first, asking only for trials."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from regtrack.support.budget import HaltError
from regtrack.tracker.bisect import picking
from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.ledger import Ledger, Standard
from regtrack.tracker.model.bisection import Kind
from regtrack.tracker.model.sample import EVIDENCE, Sample

# Runs trials, all at once: how many of each position, and whether cold.
Probe = Callable[[Mapping[int, int], bool], Mapping[int, Sequence[Sample]]]


@dataclass(frozen=True)
class Policy:
    """How sure a search must be, and how many trials it may spend on that."""

    confidence: float = odds.CONFIDENCE
    repeat: int = 1  # passes before any build counts as passing
    max_repeat: int = 100  # trials of one build before giving up
    samples: int = 15  # builds tried between ends that agree, on a line without landmarks
    scan: bool = False  # try every build
    insist: bool = True  # repeat the ends before concluding that nothing fails
    batch: int = 1  # trials that can run at once

    def standard(self, builds: int = 2) -> Standard:
        return Standard(self.confidence, self.repeat, builds)


@dataclass(frozen=True)
class Line:
    """The positions 0 to `size` - 1, and how to get trials of them."""

    size: int
    probe: Probe
    known: Mapping[int, Sequence[Sample]] = field(default_factory=dict)
    landmarks: Sequence[int] | None = None  # tried first, and all of them unless the ends differ
    cheap: Callable[[int], bool] = lambda place: False
    expect: Callable[[list[int]], None] = lambda places: None  # told what may be probed next
    here: str = ""  # the machine that `probe` runs on
    width: int = 1  # positions that `probe` can try in the time of one
    # Whether trials are so slow that it pays to fetch builds which may never be tried.
    is_slow: Callable[[], bool] = lambda: True
    # Told of a boundary before it is confirmed, and of the trials that this will take.
    announce: Callable[["Boundary", int], None] = lambda boundary, trials: None
    # Entered for the whole search, so that it can turn an interruption into a HaltError.
    halting: Callable[[], AbstractContextManager[None]] = nullcontext


@dataclass(frozen=True)
class Boundary:
    """Two positions with different outcomes, and no evidence between them."""

    kind: Kind
    before: int
    after: int
    confirmed: bool


@dataclass(frozen=True)
class Finding:
    """The result of searching one line."""

    boundaries: list[Boundary]
    ledger: Ledger
    decided: bool  # False when the bug is too rare to place, or the search was halted


class _Search:
    """The state of one search. Each step returns whether it ran a trial."""

    def __init__(self, line: Line, policy: Policy) -> None:
        self.line = line
        self.policy = policy
        self.ledger = Ledger(line.known, line.here, policy.standard(line.size))
        self.last = line.size - 1

    def run(self) -> Finding:
        halted = False
        try:
            with self.line.halting():
                while self.step():
                    pass
        except HaltError:
            halted = True
        self.line.expect([])
        pairs = self.ledger.boundaries() if self.decided else []
        boundaries = [self.boundary(before, after) for before, after in pairs]
        return Finding(boundaries, self.ledger, self.decided and not halted)

    def step(self) -> bool:
        """Take the first step that has work to do. After it, all starts over on what is known."""
        ends = [self.last, 0]
        if self.visit(next((end for end in ends if end not in self.ledger), None), ends):
            return True
        if self.estimate_rate():
            return True
        if not self.decided:
            return False
        return self.explore() or self.narrow() or self.confirm() or self.redo() or self.insist()

    def boundary(self, before: int, after: int) -> Boundary:
        kind: Kind = "fixed" if self.ledger.state(before) == "bug" else "regressed"
        all_tried = all(place in self.ledger for place in range(before, after))
        return Boundary(kind, before, after, all_tried and self.ledger.differ(before, after))

    def visit(self, place: int | None, upcoming: Sequence[int | None] = ()) -> bool:
        if place is None:
            return False
        self.line.expect(
            [p for p in (place, *upcoming) if p is not None and p not in self.ledger][:3]
        )
        self.probe({place: 1}, cold=False)
        while self.ledger.state(place) == "pass" and self.repeat(place, self.policy.repeat):
            pass
        return True

    def probe(self, counts: Mapping[int, int], *, cold: bool) -> None:
        """Run so many trials of each position, all at once, and record them."""
        for place, samples in self.line.probe(counts, cold).items():
            self.ledger.add(place, samples)

    def due(self, place: int, target: int, owed: int | None = None) -> int:
        """How many trials to run next towards `target`. None, if the build gives no evidence."""
        samples = self.ledger.samples[place]
        blank = sum(s.outcome not in EVIDENCE and s.machine == self.line.here for s in samples)
        if owed is None:
            owed = target - self.ledger.proofs(place)
        if owed <= 0 or samples[-1].outcome == "unusable" or blank > 2 * target:
            return 0
        return min(owed, max(self.policy.batch, 1))

    def repeat(self, place: int, target: int) -> bool:
        """Run cold trials that bring a position nearer to `target` that give evidence."""
        if count := self.due(place, target):
            self.probe({place: count}, cold=True)
        return bool(count)

    @property
    def decided(self) -> bool:
        """False when a flaky bug is too rare for the repeats that are allowed."""
        most = max(self.policy.max_repeat, self.policy.repeat)
        return not self.ledger.flaky() or self.ledger.passes_needed <= most

    def estimate_rate(self) -> bool:
        flaky = self.ledger.flaky()
        if not flaky:
            return False
        if self.ledger.rate()[1] >= odds.RATE_TRIALS and self.decided:
            return False
        most_tried = max(flaky, key=lambda place: len(self.ledger.samples[place]))
        return self.repeat(most_tried, self.policy.max_repeat)

    def is_bracketed(self, place: int) -> bool:
        """Whether it lies between the oldest and the newest evidence, and those two differ."""
        evidence = self.ledger.evidence()
        if not evidence or self.ledger.state(evidence[0]) == self.ledger.state(evidence[-1]):
            return False
        return evidence[0] < place < evidence[-1]

    def explore(self) -> bool:
        """Look between the ends, unless they already hold a transition between them."""
        state = self.ledger.state
        landmarks = self.line.landmarks
        places: Sequence[int] = ()
        if self.policy.scan:
            places = range(self.line.size)
        elif landmarks is not None:
            places = [place for place in reversed(landmarks) if not self.is_bracketed(place)]
        else:
            for end, other in ((self.last, 0), (0, self.last)):
                for place in (end, *picking.inward(end, other)):
                    if place not in self.ledger:
                        return self.visit(place)
                    if state(place) in EVIDENCE:
                        break
            if not self.ledger.boundaries():
                places = picking.spread(self.line.size, self.policy.samples)
        untried = [place for place in places if place not in self.ledger]
        if not untried:
            return False
        return self.visit(untried[0], untried[1:2])

    def pick(self, low: int, high: int) -> int | None:
        marks = [place for place in self.line.landmarks or () if low < place < high]
        landmark = picking.middle(marks, self.ledger, self.line.cheap)
        if landmark is not None:
            return landmark
        return picking.middle(range(low + 1, high), self.ledger, self.line.cheap)

    def edges(self) -> list[tuple[int, int]]:
        """Where evidence gives out towards an end: a new error begins, or a transition hides."""
        evidence = self.ledger.evidence()
        tried = sorted(self.ledger.samples)
        if not evidence:
            return []
        later = [(evidence[-1], place) for place in tried if place > evidence[-1]][:1]
        earlier = [(place, evidence[0]) for place in tried if place < evidence[0]][-1:]
        skip_earlier = self.ledger.boundaries() and self.line.landmarks is not None
        return later if skip_earlier else later + earlier

    def spread(self, low: int, high: int) -> bool:
        """With several workers, cut the stretch in several places."""
        untried = [place for place in range(low + 1, high) if place not in self.ledger]
        count = min(self.line.width, len(untried))
        if count < 2 or self.policy.repeat > 1:
            return False
        self.probe(dict.fromkeys(picking.dividing(untried, count), 1), cold=False)
        return True

    def narrow(self) -> bool:
        for low, high in self.ledger.boundaries() + self.edges():
            passing = [end for end in (low, high) if self.ledger.state(end) == "pass"]
            if self.ledger.flaky() and any(
                self.repeat(end, self.ledger.passes_needed) for end in passing
            ):
                return True
            if (place := self.pick(low, high)) is not None:
                if self.spread(low, high):
                    return True
                either = [self.pick(low, place), self.pick(place, high)]
                return self.visit(place, either if self.line.is_slow() else [])
        return False

    def confirm(self) -> bool:
        """Both sides of a boundary go at once where they can, so that no core is idle."""
        for pair in self.ledger.boundaries():
            needed = self.ledger.passes_needed
            counts = {side: self.due(side, needed, self.ledger.owed(side)) for side in pair}
            due = [(side, count) for side, count in counts.items() if count]
            if due:
                self.line.announce(self.boundary(*pair), sum(map(self.ledger.owed, pair)))
                self.probe(dict(due if self.policy.batch > 1 else due[:1]), cold=True)
                return True
        return False

    def redo(self) -> bool:
        """What the answer rests on is run here: builds within a boundary, or else the ends."""
        pairs = self.ledger.boundaries()
        places = [p for a, b in pairs for p in range(a + 1, b)] if pairs else [self.last, 0]
        doubted = (p for p in places if p in self.ledger and self.ledger.hearsay(p))
        return self.visit(next(doubted, None))

    def insist(self) -> bool:
        """Before "it does not reproduce": the releases that were sampled past, then the repeats."""
        evidence = self.ledger.evidence()
        if not self.policy.insist or any(self.ledger.state(place) == "bug" for place in evidence):
            return False
        untried = [place for place in reversed(range(self.line.size)) if place not in self.ledger]
        if evidence and untried and self.line.landmarks is not None:
            return self.visit(untried[0], untried[1:2])
        target = min(odds.passes_if_unseen(self.policy.confidence), self.policy.max_repeat)
        suspects = [*filter(self.ledger.disagrees, evidence), *evidence[-1:], *evidence[:1]]
        return any(self.repeat(place, target) for place in suspects)


def search(line: Line, policy: Policy) -> Finding:
    return _Search(line, policy).run()
