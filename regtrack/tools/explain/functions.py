"""From a failing and a passing build down to the functions that make the difference."""

import math
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

from regtrack.support.errors import NoAnswerError
from regtrack.support.lanes import together
from regtrack.support.progress import Progress
from regtrack.support.text import counted
from regtrack.tools.ablate.result import Ablation
from regtrack.tools.explain import hunks, lines, native
from regtrack.tools.explain.cures import CureSearch, Effect
from regtrack.tools.explain.experiments import Ended, Experiments, OutOfTimeError
from regtrack.tools.explain.proof import Cure, Prover
from regtrack.tools.explain.result import Native
from regtrack.tools.explain.spectrum import Part, Spectrum
from regtrack.tools.explain.suspects import (
    Suspects,
    executed,
    grown,
    in_traceback,
    in_tracer,
    is_misfit,
    operator_words,
    traced_alike,
)
from regtrack.tracker.grafting.modules import Place, Tree, uncollected
from regtrack.tracker.grafting.transplant import Donor, Transplant
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.generated import code_diff
from regtrack.tracker.model.observation import Observation, difference
from regtrack.tracker.model.repro import Repro

_FOR_NATIVE = 60  # seconds more, after signs of compiled code
_FOR_BETTER = 60  # seconds more, after a weak cure
_FEW = 6
_LIKELIEST = 4
_SHOWN = 10
_DIFFS_SHOWN = 3
_SINGLE_CHANGES = 12  # of one function
_CODE_CLUES = 3000  # characters of the difference in generated code
_PROGRESS_SECONDS = 10
_Focus = Mapping[Place, list[list[hunks.Hunk]]]


@dataclass
class FoundFunctions:
    """What a search for functions found, with or without a cure."""

    differing: int
    functions: list[Place] = field(default_factory=list)  # the suspects, unless proven
    cure: Cure | None = None
    reverse: str | None = None  # the passing build's outcome with the failing build's functions
    native: Native | None = None
    suspect_diffs: list[str] = field(default_factory=list)
    grew: list[tuple[Place, int]] = field(default_factory=list)
    stages: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def _names(places: Collection[Place]) -> str:
    return (
        ", ".join(sorted(p.name for p in places)) if len(places) < 5 else f"{len(places)} functions"
    )


class FunctionSearch:
    """Profiles a repro on two builds, and moves changed functions until the bug goes."""

    def __init__(
        self,
        trials: Experiments,
        progress: Progress,
        failing: Build,
        passing: Build,
        script: str,
        passes: int,
        corpus: Sequence[Repro],
        ablation: Ablation | None,
    ) -> None:
        """`passes` is how many runs of the real patch a proof takes."""
        self._trials = trials
        self._failing = failing
        self._passing = passing
        self._say = progress.say
        self._said = time.monotonic()
        self._passes = passes
        self._bug, good = together(
            lambda: self._baseline(failing, "bug"), lambda: self._baseline(passing, "pass")
        )
        trials.hasty = self._bug.may_skip_teardown
        self._good = good.seen or Observation()
        old, new = (
            Tree(build.torch_folder.parent, Path(build.folder, "shared", "outlines"))
            for build in (failing, passing)
        )
        seen = self._bug.seen or Observation()
        with uncollected():
            ran = executed(old, new, seen), executed(new, old, self._good)
            self._suspects = Suspects(old, new, *ran)
            self._suspects.add_import_time(
                operator_words(script, self._bug.failure),
                {place.file for each in ran for place in each},
            )
        self._traced_alike = traced_alike(self._bug.seen, self._good)
        self._named: set[Place] = set()
        if ablation:
            operator = ablation.location.operator if ablation.location else None
            self._named = self._suspects.named_by(ablation.step, operator)
        words = (
            f"{script} {code_diff(seen.code, self._good.code, ('', ''))[:_CODE_CLUES]}"
            if seen.code
            else script
        )
        self._ranked = self._in_order(self._suspects.ranked(self._bug.failure, words))
        self._forward = Donor(new, old, ran[1])
        self._backward = Donor(old, new, ran[0])
        self._doubts: dict[frozenset[Place], str] = {}
        self._runs: dict[tuple[Donor, frozenset[Place]], Ended] = {}
        self._weak: Cure | None = None
        self._split: set[Place] = set()  # those that were tried change by change
        self._answer = FoundFunctions(len(self._ranked), stages=self._good.stages)
        self._prover = Prover(
            trials,
            progress,
            failing,
            passing,
            self._forward,
            self._backward,
            self._no_cure,
            passes,
            corpus,
        )
        if "compile-calls" in trials.request.measure:
            self._answer.grew = grown((old, seen), (new, self._good))[:_SHOWN]

    def _remote(self, place: Place) -> bool:
        """Whether it only checks the result, or traces what both builds traced alike."""
        return place.file.startswith("torch/testing/") or (self._traced_alike and in_tracer(place))

    def _in_order(self, ranked: Sequence[Place]) -> list[Place]:
        """What the ablation names goes first, and what is remote goes last."""
        return sorted(ranked, key=lambda place: (place not in self._named, self._remote(place)))

    def _no_cure(self, run: Ended) -> str:
        if run.outcome != "pass":
            return f"it gives {run.failure.summary() if run.failure else run.outcome}"
        return self._doubt(run)

    def _baseline(self, build: Build, expected: str) -> Ended:
        self._say(f"Tracing the repro on {build.label}")
        for attempt in range(max(self._passes, 2)):
            run = self._trials.profiled(build, cold=attempt > 0)
            if run.outcome == expected:
                return run
        cause = f"Under the profiler the repro is {run.outcome} on {build.label}, not {expected}."
        raise NoAnswerError(cause, "Bisect it again, or give --start and --end.")

    def _doubt(self, run: Ended) -> str:
        return difference(run.seen, self._good) if run.seen else "the run could not be observed"

    def _search(self, whole: Donor, focus: _Focus) -> CureSearch[Place]:
        """Functions in `focus` bring only those hunks."""
        forward = whole is self._forward
        limited = hunks.limited(whole, [h for groups in focus.values() for g in groups for h in g])
        host, was, wanted = (
            (self._failing, "bug", "pass") if forward else (self._passing, "pass", "bug")
        )

        failure = self._bug.failure
        raisers = set(in_traceback(failure, self._ranked, 3) if failure else ())

        def effect(places: frozenset[Place], run: Ended) -> Effect[Place]:
            if run.outcome == "pass" and (doubt := self._doubt(run)):
                if forward:
                    self._doubts[places] = doubt
                return Effect("broken", misfit=True)
            if run.outcome in (was, wanted) or not run.failure:
                return Effect("unchanged" if run.outcome == was else "flipped")
            remedies = self._suspects.remedies(run.failure, places, whole.donor)
            if not is_misfit(run.failure):
                files = {place.file for place in places}
                beside = [p for p in self._ranked if p.file in files and p not in places]
                if beside:
                    remedies += [beside[:1], beside[:_LIKELIEST]]
            blamed = in_traceback(run.failure, sorted(places), 4)
            # Where the bug is raised, even code that does not fit is worth mending at once.
            prime = not places.isdisjoint(raisers - self._tried("bug"))
            return Effect("broken", remedies, blamed, is_misfit(run.failure) and not prime)

        def test(sets: list[frozenset[Place]]) -> list[Effect[Place]]:
            keys = [(limited if places & focus.keys() else whole, places) for places in sets]
            new = [key for key in keys if key not in self._runs]
            runs = self._trials.grafted(host, [Transplant(*key) for key in new])
            self._runs.update(zip(new, runs, strict=True))
            if time.monotonic() - self._said > _PROGRESS_SECONDS:
                self._said = time.monotonic()
                tried = len(self._tried())
                self._say(
                    f"  {self._trials.count} trials, {tried} of {len(self._ranked)} functions"
                    f" tried, {max(self._trials.time_left, 0):.0f} s left"
                )
            return [effect(key[1], self._runs[key]) for key in keys]

        @cache
        def slow(place: Place) -> bool:
            return Transplant(limited if place in focus else whole, [place]).acts_on_import

        return CureSearch(self._ranked, test, self._suspects.kin, self._trials.width, slow)

    def _tried(self, outcome: str = "") -> frozenset[Place]:
        """On the failing build."""
        return frozenset().union(
            *(
                places
                for (donor, places), run in self._runs.items()
                if donor is not self._backward and outcome in ("", run.outcome)
            )
        )

    def _accept(self, cure: Cure) -> None:
        self._answer.cure = cure
        self._answer.reverse = cure.reverse
        places = cure.transplant.functions
        self._answer.functions = [place for place in self._ranked if place in places]

    def _prove(self, places: frozenset[Place], focus: _Focus, *, minimal: bool = True) -> bool:
        """A cure whose reverse brings no bug back may only skip the cause, so it is held back.

        The search for a better one is then short. So even such a cure is checked first.
        """
        self._say(
            f"{_names(places)} seems to cure it; cutting that down to the hunks that it needs"
        )
        self._trials.relax()
        try:
            cure = self._prover.trimmed(places, focus)
            if cure.reverse != "bug" and self._weak:
                self._trials.hurry(_FOR_BETTER)
                return False
            objection, checked = self._prover.objection(cure)
        except OutOfTimeError:
            self._doubts[places] = "the budget ran out before it was checked"
            return False
        cure = replace(cure, minimal=cure.minimal and minimal, checked=checked)
        if objection:
            self._doubts[cure.transplant.functions] = objection
        elif cure.reverse == "bug":
            self._accept(cure)
            return True
        else:
            self._weak = cure
        if self._weak:
            self._trials.hurry(_FOR_BETTER)
        return False

    def _give_up(self, back: frozenset[Place]) -> None:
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
        harmless = self._tried("bug")
        doubtful = frozenset().union(*(places for places, _ in small))
        order = sorted(
            self._ranked, key=lambda p: (p not in back, p not in doubtful, p in harmless)
        )
        answer.functions = order[:_SHOWN]
        answer.suspect_diffs = [self._forward.change_of(place) for place in order[:_DIFFS_SHOWN]]
        untried = len(self._ranked) - len(self._tried())
        answer.notes.append(
            f"Time ran out with {counted(untried, 'function')} untried; --budget gives more."
            if self._trials.time_left <= 0
            else "Moving Python functions between the builds does not cure it."
            " The cause may lie in compiled code,"
            " or in a change too large to move."
        )

    def _pursue(self, search: CureSearch[Place], focus: _Focus, depth: float) -> bool:
        """Whether it found a cure."""
        try:
            return any(self._prove(each, focus) or self._weak for each in search.cures(depth))
        except OutOfTimeError:
            if search.best:
                self._prove(search.best, focus, minimal=False)
            raise

    def _forwards(self, *, briefly: bool) -> None:
        """The likeliest functions, then the hunks that are the repro's own, then all the rest."""
        whole = self._search(self._forward, {})
        if self._pursue(whole, {}, _LIKELIEST) or self._single_changes(_LIKELIEST):
            return
        found = self._spectrum() if len(self._ranked) > _FEW else None
        if briefly:  # counted from here, since on a slow machine tracing would take all of it
            self._trials.hurry(_FOR_NATIVE)
        if found:
            self._ranked = self._in_order(found.reranked(self._ranked))
            own = sum(found.part(place) <= Part.ASKS for place in self._ranked)
            self._say(f"  {counted(own, 'function')} with changes that only the repro meets")
            focused, whole = (self._search(self._forward, each) for each in (found.focus, {}))
            if (
                self._pursue(focused, found.focus, _FEW)
                or self._single_changes(_FEW)
                or self._pursue(focused, found.focus, 2 * (own + _FEW))
                or self._single_changes(min(own, 4 * _FEW))
                or self._pursue(whole, {}, min(own, 2 * _FEW))
                or self._pursue(focused, found.focus, math.inf)
            ):
                return
        self._pursue(whole, {}, math.inf)

    def _single_changes(self, depth: int) -> bool:
        """A likely suspect that does not fit whole may hold the cure in one of its changes."""
        done = self._tried("bug") | self._split
        for place in [place for place in self._ranked[:depth] if place not in done]:
            self._split.add(place)
            choices = hunks.single_changes(self._forward, place)[:_SINGLE_CHANGES]
            parts = [(each, hunks.partial(self._forward, [*chain(*each)])) for each in choices]
            fitting = [(each, part) for each, part in parts if part]
            for start in range(0, len(fitting), self._trials.width):
                some = fitting[start : start + self._trials.width]
                runs = self._trials.grafted(self._failing, [part for _, part in some])
                for (groups, _), ran in zip(some, runs, strict=True):
                    if not self._no_cure(ran) and self._prove(frozenset([place]), {place: groups}):
                        return True
        return False

    def _spectrum(self) -> Spectrum | None:
        self._say("Tracing the changed lines, beside a plain program")
        builds = self._failing, self._passing
        changed = [place for place in self._suspects.changed if not self._remote(place)]
        return lines.spectrum(self._trials, builds, self._forward, changed, self._good.stages)

    def _backwards(self) -> frozenset[Place]:
        """What brings the bug to the passing build may cure the failing one."""
        self._say(f"Trying the other way, into {self._passing.label}")
        back = frozenset[Place]()
        with suppress(OutOfTimeError):
            back = next(self._search(self._backward, {}).cures(), back)
            if back and (self._forward, back) not in self._runs:
                (run,) = self._trials.anyway(self._failing, [Transplant(self._forward, back)])
                if not self._no_cure(run):
                    self._prove(back, {}, minimal=len(back) == 1)
        return back

    def _seems_native(self) -> bool:
        failure = self._bug.failure
        raised = native.raised_natively(self._failing, failure, self._ranked)
        # A kernel that crashes was written by Inductor, which is Python.
        generated = failure and failure.kind == "signal" and self._good.stages.get("Inductor")
        if (raised and not generated) or native.guarded_natively(failure) or not self._ranked:
            return True
        return native.in_plain_eager(self._trials, self._failing, failure)

    def run(self) -> FoundFunctions:
        self._say(f"{counted(len(self._ranked), 'executed function')} differ")
        compiled = False
        back = frozenset[Place]()
        with suppress(OutOfTimeError):
            if compiled := self._seems_native():
                self._say(
                    "The failure seems to come from compiled code;"
                    " trying only the likeliest functions"
                )
            self._forwards(briefly=compiled)
        if not self._answer.cure and self._trials.time_left > 0 and self._ranked:
            back = self._backwards()
        if not (self._answer.cure or self._weak):
            with suppress(OutOfTimeError):
                self._single_changes(len(self._ranked))
        if self._weak and not self._answer.cure:
            self._accept(self._weak)
        if self._answer.cure:
            return self._answer
        if compiled and not back and not self._doubts:
            self._answer.native = native.describe(self._trials, self._failing, self._bug.failure)
            untried = len(self._ranked) - len(self._tried())
            self._answer.notes.append(
                "No Python function that was tried cures it;"
                f" {untried} of {len(self._ranked)} were not tried."
            )
        else:
            self._give_up(back)
        return self._answer
