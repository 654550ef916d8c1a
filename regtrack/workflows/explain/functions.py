"""From a failing and a passing build down to the functions that make the difference."""

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from regtrack.model.build import Build
from regtrack.model.observation import Observation, difference
from regtrack.search.cures import CureSearch, Effect
from regtrack.support.errors import NoAnswerError
from regtrack.support.text import counted
from regtrack.transplant.modules import Place, Tree
from regtrack.transplant.suspects import Suspects, executed, in_traceback
from regtrack.transplant.transplant import Donor, Transplant
from regtrack.workflows.explain.experiments import Experiments, OutOfTimeError, Run

_SHOWN = 10
_PROGRESS_SECONDS = 10


@dataclass
class Answer:
    differing: int
    functions: list[Place] = field(default_factory=list)  # the suspects, unless proven
    transplant: Transplant | None = None  # set only when proven
    minimal: bool = True
    reverse: str | None = None  # the passing build's outcome with the failing build's functions
    stages: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _names(places: Collection[Place]) -> str:
    return (
        ", ".join(sorted(p.name for p in places)) if len(places) < 5 else f"{len(places)} functions"
    )


class FunctionSearch:
    def __init__(
        self, trials: Experiments, failing: Build, passing: Build, script: str, passes: int
    ) -> None:
        """`passes` is how many runs of the real patch a proof takes."""
        self._trials, self._failing, self._passing, self._passes = trials, failing, passing, passes
        self._say, self._said = trials.lab.progress.say, time.monotonic()
        bug, good = self._baseline(failing, "bug"), self._baseline(passing, "pass")
        self._good = good.seen or Observation()
        old, new = Tree(failing.torch_folder.parent), Tree(passing.torch_folder.parent)
        ran = executed(old, new, bug.seen or Observation()), executed(new, old, self._good)
        self._suspects = Suspects(old, new, *ran)
        self._ranked = self._suspects.ranked(bug.failure, script)
        self._forward, self._backward = Donor(new, old, ran[1]), Donor(old, new, ran[0])
        self._doubts: dict[frozenset[Place], str] = {}
        self._answer = Answer(len(self._ranked), stages=self._good.stages)

    def _baseline(self, build: Build, expected: str) -> Run:
        self._say(f"Tracing the repro on {build.label}")
        for attempt in range(max(self._passes, 2)):
            run = self._trials.profiled(build, cold=attempt > 0)
            if run.outcome == expected:
                return run
        cause = f"Under the profiler the repro is {run.outcome} on {build.label}, not {expected}."
        raise NoAnswerError(cause, "Bisect it again, or give --start and --end.")

    def _doubt(self, run: Run) -> str:
        return difference(run.seen, self._good) if run.seen else "the run could not be observed"

    def _search(self, *, forward: bool) -> CureSearch[Place]:
        donor = self._forward if forward else self._backward
        host, was, wanted = (
            (self._failing, "bug", "pass") if forward else (self._passing, "pass", "bug")
        )

        def effect(places: frozenset[Place], run: Run) -> Effect[Place]:
            if run.outcome == "pass" and (doubt := self._doubt(run)):
                if forward:
                    self._doubts[places] = doubt
                return Effect("broken")
            if run.outcome in (was, wanted) or not run.failure:
                return Effect("unchanged" if run.outcome == was else "flipped")
            remedies = self._suspects.remedies(run.failure, places, donor.donor)
            return Effect("broken", remedies, in_traceback(run.failure, sorted(places), 4))

        def test(sets: list[frozenset[Place]]) -> list[Effect[Place]]:
            runs = self._trials.grafted(host, [Transplant(donor, places) for places in sets])
            if time.monotonic() - self._said > _PROGRESS_SECONDS:
                self._said = time.monotonic()
                tried = len(frozenset().union(*search.effects, *sets))
                self._say(
                    f"  {self._trials.trials} trials, {tried} of {len(self._ranked)} functions"
                    f" tried, {max(self._trials.time_left, 0):.0f} s left"
                )
            return [effect(places, run) for places, run in zip(sets, runs, strict=True)]

        search = CureSearch(self._ranked, test, self._suspects.kin, self._trials.lab.jobs)
        return search

    def _leanest(self, places: frozenset[Place]) -> Transplant:
        full, lean = (Transplant(self._forward, places, lean=lean) for lean in (False, True))
        if len(lean.places) < len(full.places):
            run = self._trials.grafted_once(self._failing, lean)
            if run.outcome == "pass" and not self._doubt(run):
                return lean
        return full

    def _prove(self, places: frozenset[Place]) -> bool:
        self._say(f"Running the patch of {_names(places)} in new processes")
        transplant = self._leanest(places)
        for run in self._trials.patched(self._failing, transplant, self._passes):
            failed = run.failure and f"as a patch it gives {run.failure.summary()}"
            if doubt := failed or self._doubt(run):
                self._doubts[places] = doubt
                return False
        answer = self._answer
        answer.transplant, answer.functions = transplant, [p for p in self._ranked if p in places]
        reverse = Transplant(self._backward, places)
        answer.reverse = self._trials.grafted_once(self._passing, reverse).outcome
        return True

    def _give_up(self, ahead: CureSearch[Place], back: frozenset[Place]) -> None:
        answer = self._answer
        doubts = sorted(self._doubts.items(), key=lambda item: len(item[0]))
        small = [(places, doubt) for places, doubt in doubts if len(places) < 5][:3]
        if back:
            answer.reverse = "bug"
            answer.notes.append(
                f"Moving {_names(back)} the other way brings the bug to {self._passing.label}."
            )
        answer.notes += [
            f"{_names(places)} seems to cure it, but {doubt}." for places, doubt in small
        ]
        harmless = frozenset().union(
            *(s for s, e in ahead.effects.items() if e.kind == "unchanged")
        )
        doubtful = frozenset().union(*(places for places, _ in small))
        order = sorted(
            self._ranked, key=lambda p: (p not in back, p not in doubtful, p in harmless)
        )
        answer.functions = order[:_SHOWN]
        untried = len(self._ranked) - len(frozenset().union(*ahead.effects))
        answer.notes.append(
            f"Time ran out with {counted(untried, 'function')} untried; --budget gives more."
            if self._trials.time_left <= 0
            else "No transplant cures it. The cause may lie in compiled code, in code that runs on"
            " import, or in a change too large to move."
        )

    def run(self) -> Answer:
        self._say(f"{counted(len(self._ranked), 'executed function')} differ")
        ahead, back = self._search(forward=True), frozenset[Place]()
        try:
            if any(map(self._prove, ahead.cures())):
                return self._answer
        except OutOfTimeError:
            if ahead.best and self._prove(ahead.best):
                self._answer.minimal = False
                return self._answer
        if self._trials.time_left > 0 and self._ranked:
            self._say(f"Trying the other way, into {self._passing.label}")
            with suppress(OutOfTimeError):
                back = next(self._search(forward=False).cures(), back)
            if back and back not in ahead.effects:
                if self._prove(back):
                    self._answer.minimal = len(back) == 1
                    return self._answer
                del self._doubts[back]  # it never seemed to cure
        self._give_up(ahead, back)
        return self._answer
