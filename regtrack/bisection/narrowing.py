"""Search the releases, then the nightlies in each window that they leave."""

from dataclasses import dataclass, replace

from regtrack.bisection.previews import narrowed
from regtrack.bisection.prober import Prober
from regtrack.bisection.timeline import Timeline, is_nightly
from regtrack.model.build import Build, Candidate
from regtrack.model.judging import is_settled, learn_from
from regtrack.model.names import order
from regtrack.model.results.bisection import Side, Transition
from regtrack.search.line import Boundary, Finding, Policy, search
from regtrack.support.text import counted


@dataclass(frozen=True)
class Searched:
    noun: str
    builds: list[Candidate]
    finding: Finding


def side_of(build: Candidate, git: str | None) -> Side:
    if isinstance(build, Build):
        return Side(build.wheel, "" if build.wheel else build.interpreter, git, bool(build.overlay))
    return Side(wheel=build, git=git)


class Narrowing:
    def __init__(self, prober: Prober, timeline: Timeline, policy: Policy) -> None:
        self.prober, self.timeline, self.policy = prober, timeline, policy
        self.done: list[Searched] = []
        self.notes: list[str] = []
        self.learned = False
        self._symptom = prober.signature  # only a failure of its kind may be learned
        self.sides: dict[int, tuple[Candidate, Candidate]] = {}  # by the id of each transition

    def _learn(self, builds: list[Candidate]) -> bool:
        """Take the signature from the newest build that fails. Returns whether it changed."""
        for build in reversed(builds):
            for trial in reversed(self.prober.known(build)):
                if signature := learn_from(trial.failure, self._symptom):
                    if signature == self.prober.signature:
                        return False
                    self.prober.signature, self.learned = signature, True
                    self.prober.progress.say(
                        f"Learned the signature from {build.label}: {signature}"
                    )
                    return True
        return False

    def _confirm(self, guess: list[Candidate], policy: Policy) -> Finding:
        """Where previews alone chose the two builds, every trial on them is a confirmation."""
        prober, policy = self.prober, replace(policy, samples=0, insist=False, foretold=True)
        if len(guess) > 2 or any(0 < len(prober.samples(b)) < policy.per_side for b in guess):
            policy = replace(policy, foretold=False)
        prober.probe_together(guess[::-1], policy.per_side)
        return search(prober.line(guess, None), policy)

    def _search(
        self, builds: list[Candidate], landmarks: list[int] | None, policy: Policy
    ) -> Searched:
        prober, noun = self.prober, "nightly" if landmarks is None else "release"
        prober.progress.say(
            f"Searching {counted(len(builds), 'build')} from {builds[0].label} to"
            f" {builds[-1].label}"
        )
        learning = not is_settled(prober.signature)
        for place in (
            sorted({len(builds) - 1, *(landmarks or ())}, reverse=True) if learning else ()
        ):
            if not prober.samples(builds[place]):
                prober.probe(builds[place])
            if self._learn(builds[place:]):
                break
        if landmarks is None and (guess := narrowed(prober, builds, policy)):
            finding = self._confirm(builds[guess], policy)
            if finding.boundaries and prober.state(builds[guess][-1]) == prober.state(builds[-1]):
                self.notes.append(
                    f"The other nightlies from {builds[0].label} to {builds[-1].label} were only"
                    " previewed, by their Python files over another's binaries."
                    " A change that was undone would not show."
                )
                self.done.append(Searched(noun, builds[guess], finding))
                return self.done[-1]
            prober.progress.say(
                "The whole wheels disagree with the previews; going on with whole wheels"
            )
        finding = search(prober.line(builds, landmarks), policy)
        while learning and self._learn(builds):
            finding = search(prober.line(builds, landmarks), policy)
        self.done.append(Searched(noun, builds, finding))
        return self.done[-1]

    @property
    def next_policy(self) -> Policy:
        """Once a repro has proved flaky, no later stage trusts a single pass."""
        needed = [stage.finding.passes for stage in self.done if stage.finding.ledger.flaky()]
        return replace(self.policy, repeat=max([self.policy.repeat, *needed]))

    def _side(self, build: Candidate) -> Side:
        return side_of(build, next((trial.build.git for trial in self.prober.known(build)), None))

    def _transition(self, stage: Searched, boundary: Boundary) -> Transition:
        before, *between, after = stage.builds[boundary.before : boundary.after + 1]
        sides = self._side(before), self._side(after)
        untested = [build.label for build in between]
        found = Transition(
            boundary.kind, before.label, after.label, untested, boundary.confirmed, sides, None
        )
        channels = [order(side.version).local or "default" for side in (before, after)]
        if channels[0] != channels[1] and all(side.wheel for side in sides):
            found.channels = channels[0], channels[1]
        self.sides[id(found)] = before, after
        return found

    def _transitions(self, stage: Searched) -> list[Transition]:
        return [self._transition(stage, boundary) for boundary in stage.finding.boundaries]

    def _narrow(self, main: Searched, boundary: Boundary) -> list[Transition]:
        coarse = self._transition(main, boundary)
        before, after = main.builds[boundary.before], main.builds[boundary.after]
        policy = replace(self.next_policy, samples=0, insist=False)
        why = self.timeline.no_nightlies or "those of that window have expired"
        for cherry_picked in () if self.timeline.no_nightlies else (False, True):
            window = self.timeline.nightlies_between(before, after, cherry_picked=cherry_picked)
            if len(window) >= 2 and window != self.done[-1].builds:
                stage = self._search(window, None, policy)
                found = self._transitions(stage)
                if any(transition.kind == coarse.kind for transition in found):
                    for transition in found:
                        transition.releases = coarse.before, coarse.after
                    return found
                first, last = (
                    f"{b.label} ({self.prober.state(b)})" for b in (window[0], window[-1])
                )
                why = f"those that can be had, {first} to {last}, do not show the change"
                if self.prober.state(window[-1]) == self.prober.state(after):
                    break
            if is_nightly(after):
                break
        self.notes.append(f"Nightlies could not narrow {coarse.before} to {coarse.after}: {why}.")
        return [coarse]

    def run(self) -> list[Transition]:
        stretch = self.timeline.main
        main = self._search(stretch.builds, stretch.landmarks, self.policy)
        if stretch.landmarks is None:
            return self._transitions(main)
        found = [t for boundary in main.finding.boundaries for t in self._narrow(main, boundary)]
        if found or not main.finding.decided:
            return list({(t.kind, t.before, t.after): t for t in found}.values())
        # A bug may have come and gone between two releases.
        if (
            len(nightlies := self.timeline.listed_nightlies()) >= 2
            and not self.timeline.no_nightlies
        ):
            return self._transitions(
                self._search(nightlies, None, replace(self.policy, insist=False))
            )
        self.notes.append(
            f"No nightlies were searched: {self.timeline.no_nightlies or 'none lie in this range'}."
        )
        return []
