"""Search the releases, then the nightlies in each window that they leave."""

from dataclasses import dataclass, replace

from regtrack.model.build import Build, Candidate
from regtrack.model.results.bisection import GITHUB, Side, Transition
from regtrack.model.signatures import judge, learn
from regtrack.search.line import Boundary, Finding, Policy, search
from regtrack.support.text import counted
from regtrack.workflows.bisect.prober import Bench
from regtrack.workflows.bisect.timeline import Timeline, is_nightly


@dataclass(frozen=True)
class Stage:
    noun: str
    builds: list[Candidate]
    finding: Finding


class Stages:
    def __init__(self, bench: Bench, timeline: Timeline, policy: Policy) -> None:
        self.bench, self.timeline, self.policy = bench, timeline, policy
        self.done: list[Stage] = []
        self.notes: list[str] = []
        self.learned = False

    def _learn(self, builds: list[Candidate]) -> bool:
        """Take the signature from the newest build that fails. Returns whether it changed."""
        for build in reversed(builds):
            for trial in reversed(self.bench.trials(build.slot)):
                if trial.failure and judge(trial.failure, None) == "bug":
                    signature = learn(trial.failure)
                    if signature == self.bench.signature:
                        return False
                    self.bench.signature, self.learned = signature, True
                    self.bench.lab.progress.say(
                        f"Learned the signature from {build.label}: {signature}"
                    )
                    return True
        return False

    def _search(
        self, builds: list[Candidate], landmarks: list[int] | None, policy: Policy
    ) -> Stage:
        bench, noun = self.bench, "nightly" if landmarks is None else "release"
        bench.lab.progress.say(
            f"Searching {counted(len(builds), 'build')} from {builds[0].label} to"
            f" {builds[-1].label}"
        )
        learning = bench.signature is None
        for place in (
            sorted({len(builds) - 1, *(landmarks or ())}, reverse=True) if learning else ()
        ):
            if not bench.samples(builds[place].slot):
                bench.probe(builds[place])
            if self._learn(builds[place:]):
                break
        finding = search(bench.line(builds, landmarks), policy)
        while learning and self._learn(builds):
            finding = search(bench.line(builds, landmarks), policy)
        self.done.append(Stage(noun, builds, finding))
        return self.done[-1]

    @property
    def next_policy(self) -> Policy:
        """Once a repro has proved flaky, no later stage trusts a single pass."""
        needed = [stage.finding.passes for stage in self.done if stage.finding.ledger.flaky()]
        return replace(self.policy, repeat=max([self.policy.repeat, *needed]))

    def _side(self, build: Candidate) -> Side:
        git = next((trial.build.git for trial in self.bench.trials(build.slot)), None)
        if isinstance(build, Build):
            return Side(
                build.wheel, "" if build.wheel else build.interpreter, git, bool(build.overlay)
            )
        return Side(wheel=build, git=git)

    def _transition(self, stage: Stage, boundary: Boundary) -> Transition:
        before, *between, after = stage.builds[boundary.before : boundary.after + 1]
        sides = self._side(before), self._side(after)
        shas = [side.git for side in sides if side.git and side.git.isalnum()]
        compare = f"{GITHUB}/compare/{shas[0]}...{shas[1]}" if len(shas) == 2 else None
        untested = [build.label for build in between]
        return Transition(
            boundary.kind, before.label, after.label, untested, boundary.confirmed, sides, compare
        )

    def _transitions(self, stage: Stage) -> list[Transition]:
        return [self._transition(stage, boundary) for boundary in stage.finding.boundaries]

    def _narrow(self, main: Stage, boundary: Boundary) -> list[Transition]:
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
                    f"{b.label} ({self.bench.state(b.slot)})" for b in (window[0], window[-1])
                )
                why = f"those that can be had, {first} to {last}, do not show the change"
                if self.bench.state(window[-1].slot) == self.bench.state(after.slot):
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
