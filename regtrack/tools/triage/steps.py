"""The steps of one repro's triage. Each answer is saved as it comes, to go on from after Ctrl-C."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from regtrack.support import lanes
from regtrack.support.budget import Budget
from regtrack.support.errors import RegtrackError
from regtrack.support.files import digest
from regtrack.support.flags import filled
from regtrack.tools.ablate.ablate import ablate
from regtrack.tools.ablate.options import AblateOptions
from regtrack.tools.explain.explain import explain, wants_reducing
from regtrack.tools.explain.options import ExplainOptions
from regtrack.tools.reduce.options import ReduceOptions
from regtrack.tools.reduce.reduce import reduce_into
from regtrack.tools.reduce.result import Reduction
from regtrack.tools.triage.result import Answers
from regtrack.tools.workaround.workaround import first_workaround
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.requests import Subject
from regtrack.tracker.bisect.bisect import transitions
from regtrack.tracker.bisect.options import SearchOptions
from regtrack.tracker.builds.runtime import exported_settings
from regtrack.tracker.comments import claims
from regtrack.tracker.evidence.history import History
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.evidence.standing import Standing, standing_of
from regtrack.tracker.model.bisection import Transition
from regtrack.tracker.model.dependence import data_dependence
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.names import order
from regtrack.tracker.model.options import TrialOptions
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.signatures import Signature, parse_signature
from regtrack.tracker.run.result import Batch
from regtrack.tracker.run.run import first_run

T = TypeVar("T")
REDUCED = "reduced.py"
_LEAST_SECONDS = 20  # a step that has less than this is not begun
_MOST_SECONDS = 600  # for one step


@dataclass(frozen=True)
class Brief:
    """What was asked of one triage."""

    folder: Path
    budget: Budget
    start: str | None
    end: str | None
    options: TrialOptions


class Steps:
    """One repro on one device. `answers` holds what has ended, and `skipped` what could not."""

    def __init__(self, bench: Bench, repro: Repro, brief: Brief) -> None:
        self._bench = bench
        self._progress = bench.progress
        self._name = repro.argument
        self._brief = brief
        self._topic = f"triage on {brief.options.get('device', 'auto')}"
        self._publishing = threading.Lock()
        self.skipped: list[str] = []
        self.how = ""  # it was run, if that is not just as the report's first script is written
        self.tried: list[str] = []  # other such ways, in which it did not show either
        self.is_cut_short = False  # by the budget
        earlier = bench.store.recall(repro, self._topic, self._question(), Answers)
        files = [earlier.reduction.file] if earlier and earlier.reduction else []
        self.answers = earlier if earlier and all(map(os.path.exists, files)) else Answers()

    @property
    def repro(self) -> Repro:
        """Read anew each time, since a step may have filled in its signature."""
        return self._bench.repros.find(self._name)

    @property
    def _signature(self) -> Signature | None:
        answers = self.answers
        repro = self.repro
        learned = answers.run.learned.get(repro.name) if answers.run else None
        if answers.bisection:
            learned = answers.bisection.signature
        text = learned or self._brief.options.get("signature")
        return parse_signature(text) if text else repro.signature

    @property
    def standing(self) -> Standing:
        """By the bisection's trials, and by the first step's on any other build."""
        answers = self.answers
        numbers = answers.bisection.trials if answers.bisection else []
        searched = {each.torch for each in answers.evidence}
        numbers = numbers + [each.trial for each in answers.results if each.torch not in searched]
        signature = self._signature
        history = History.of(self._bench.store.numbered(numbers), signature)
        return standing_of(history, self.repro, answers.device, signature)

    @property
    def reproduced(self) -> bool:
        return "bug" in self.standing.history.outcomes().values()

    @property
    def bug(self) -> Failure | None:
        return self.standing.history.newest_bug(self._signature)

    @property
    def verdict(self) -> str:
        verdict = claims.verdict(self.standing, self.repro, self.answers.device, self.bug)
        return f"{verdict} {claims.ways(self.how, self.tried)}".rstrip()

    def _question(self) -> str:
        """What the answers depend on. Those about the newest build are good for the day."""
        brief = self._brief
        asked = brief.start, brief.end, sorted(brief.options.items()), exported_settings()
        place = str(brief.folder.resolve())
        return digest(str(self.repro.signature), repr(asked), place, time.strftime("%F"))

    def _save(self) -> None:
        self._bench.store.remember(self.repro, self._topic, self._question(), self.answers)

    def forget(self) -> None:
        """The next triage starts afresh."""
        self._bench.store.remember(self.repro, self._topic, "", Answers())

    def _attempt(self, verb: str, earlier: T | None, work: Callable[[], T]) -> T | None:
        """The earlier answer if there is one. Otherwise a new one, if time and the work allow."""
        if earlier:
            self._progress.say(f"== {verb}: done before")
            return earlier
        if self._brief.budget.left < _LEAST_SECONDS:
            self.is_cut_short = True
            self.skipped.append(f"The budget left no time to {verb}.")
            return None
        self._progress.say(f"== {verb}")
        try:
            with lanes.named(verb):
                return work()
        except RegtrackError as error:
            self._progress.warn(error)
            self.skipped.append(f"Could not {verb}: {error}")
            return None

    def _first_run(self) -> Batch:
        """A bug that shows on the newest build is confirmed there, before anything is claimed."""
        bench = self._bench
        batch = first_run(bench, self._name, self._brief.options)
        self.answers.run = batch
        if self.standing.is_live:
            request, _ = bench.requests.subject(self.repro, self._brief.options)
            newest = max(batch.results, key=lambda result: order(result.torch))
            request = replace(request, device=bench.store.trial(newest.trial).asked_device)
            build = bench.known_builds.failing(Subject(request, self._signature), None)
            bench.prober(request, self._signature, Budget()).witness(Point(build.label, build))
        return batch

    def reproduce(self) -> None:
        """The first step, without which there is no triage. So its errors are raised."""
        if not self.answers.run:
            self._progress.say("== reproduce")
            self._first_run()
            self._save()

    def try_to_reproduce(self) -> None:
        self.answers.run = self._attempt("reproduce", self.answers.run, self._first_run)
        self._save()

    def go_on(self, report: Callable[["Steps"], object]) -> None:
        """All steps after the first. `report` is called when one has added to the answers."""
        self._bisect()
        self._progress.say(f"Verdict: {self.verdict}")
        if not self.reproduced:
            return

        def publish() -> None:
            with self._publishing:
                self._save()
                report(self)

        def run(step: Callable[[], None]) -> None:
            step()
            publish()

        def ablate_and_then(*steps: Callable[[], None]) -> None:
            run(self._ablate)
            lanes.together(*(partial(run, step) for step in steps))

        # No step keeps all cores busy by itself, so each starts as soon as it has what it needs.
        publish()
        reduce = partial(run, self._reduce)
        if wants_reducing(self.repro):
            lanes.together(reduce, partial(ablate_and_then, self._work_around))
            run(self._explain)
        else:
            lanes.together(reduce, partial(ablate_and_then, self._work_around, self._explain))
        self.skipped.sort()

    @property
    def _options(self) -> TrialOptions:
        """With any oracle that the bisection needed in order to see the bug."""
        if not self.answers.bisection:
            return self._brief.options
        return {**self._brief.options, "oracles": self.answers.bisection.oracles}

    @property
    def _transition(self) -> Transition | None:
        found = self.answers.bisection
        return found.transitions[-1] if found and found.transitions else None

    def _part(self, share: float) -> Budget:
        """For one step: a share of the time that is left."""
        return self._brief.budget.part(share, _MOST_SECONDS)

    def _place(self, name: str, kind: str) -> str:
        return str(
            self._bench.outputs.near(self._brief.folder / name, kind, [self.repro.path]).path
        )

    def _bisect(self) -> None:
        brief = self._brief
        earlier = self.answers.bisection
        asked = {
            **brief.options,
            "start": brief.start,
            "end": brief.end,
            "budget": brief.budget.left,
        }
        self.answers.bisection = self._attempt(
            "bisect",
            earlier if earlier and earlier.ended == "done" else None,
            lambda: transitions(self._bench, self.repro, filled(SearchOptions, asked)),
        )
        self.is_cut_short |= bool(self.answers.bisection and self.answers.bisection.ended != "done")

    def _reduce(self) -> None:
        def reduce() -> Reduction:
            file = self._bench.outputs.at(
                Path(self._place(REDUCED, "reduced script")), "reduced script"
            )
            asked = {"budget": self._part(0.45 if self._transition else 0.6).left, "as_test": True}
            options = filled(ReduceOptions, {**self._options, **asked})
            found = reduce_into(self._bench, file, self.repro, options)
            if found.ended == "interrupted":
                raise KeyboardInterrupt
            return found

        self.answers.reduction = self._attempt("reduce", self.answers.reduction, reduce)

    def _ablate(self) -> None:
        options = filled(AblateOptions, {**self._options, "budget": self._part(0.4).left})
        self.answers.ablation = self._attempt(
            "ablate",
            self.answers.ablation,
            lambda: ablate(self._bench, self.repro, options, settings=False),
        )

    def _work_around(self) -> None:
        ablation = self.answers.ablation
        if ablation is None or ablation.rungs[0].outcome != "bug" or self.repro.test:
            return
        budget = self._part(0.6)
        self.answers.workarounds = self._attempt(
            "work around it",
            self.answers.workarounds,
            lambda: first_workaround(self._bench, ablation, self.repro, budget, self._options),
        )

    def _explain(self) -> None:
        last = self._transition
        if not claims.is_compilers(self.standing, data_dependence(self.bug)):
            return
        if last is None:
            self.skipped.append(
                "The culprit: naming one takes a build that passes, and none was found."
            )
            return
        asked = {"budget": self._brief.budget.left, "output": self._place("cure.diff", "patch")}
        if last.confirmed:
            asked |= {"start": last.before, "end": last.after}
        options = filled(ExplainOptions, {**self._options, **asked})
        self.answers.explanation = self._attempt(
            "explain",
            self.answers.explanation,
            lambda: explain(self._bench, self.repro, options, self.answers.ablation),
        )
