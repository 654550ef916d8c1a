"""The steps of one repro's triage. Each answer is saved as it comes, to go on from after Ctrl-C."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import msgspec

from regtrack.builds.runtime import exported_settings
from regtrack.model.options import TrialOptions
from regtrack.model.repro import Repro
from regtrack.model.results.bisection import Transition
from regtrack.model.results.findings import Reduction
from regtrack.model.results.triage import Answers
from regtrack.report import verdicts
from regtrack.support import lanes
from regtrack.support.budget import Budget
from regtrack.support.errors import RegtrackError
from regtrack.support.files import digest
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.workflows.ablate import Ablator
from regtrack.workflows.bisect import Bisector, SearchFlags
from regtrack.workflows.explain.explain import Explainer, ExplainFlags, wants_reducing
from regtrack.workflows.reduce import ReduceFlags, Reducer
from regtrack.workflows.repros import Repros
from regtrack.workflows.run import Runner
from regtrack.workflows.workaround import WorkaroundFinder

T = TypeVar("T")
REDUCED = "reduced.py"
_LEAST_SECONDS = 20  # a step that has less than this is not begun
_MOST_SECONDS = 600  # for one step


@dataclass(frozen=True)
class Commands:
    """The workflows that a triage is made of."""

    runner: Runner
    bisector: Bisector
    reducer: Reducer
    ablator: Ablator
    workaround_finder: WorkaroundFinder
    explainer: Explainer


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

    def __init__(
        self,
        commands: Commands,
        repros: Repros,
        outputs: Outputs,
        progress: Progress,
        repro: Repro,
        brief: Brief,
        saved_as: str = "progress.json",
    ) -> None:
        self._commands = commands
        self._repros = repros
        self._outputs = outputs
        self._progress = progress
        self._name = repro.argument
        self._brief = brief
        self._saved = outputs.near(brief.folder / saved_as, "note")
        self._publishing = threading.Lock()
        self.skipped: list[str] = []
        self.answers = Answers(self._question())
        with suppress(OSError, msgspec.MsgspecError):
            earlier = msgspec.json.decode(self._saved.path.read_bytes(), type=Answers)
            if earlier.question == self.answers.question:
                self.answers = earlier

    @property
    def repro(self) -> Repro:
        """Read anew each time, since a step may have filled in its signature."""
        return self._repros.find(self._name)

    @property
    def reproduced(self) -> bool:
        return "bug" in verdicts.outcomes(self.answers).values()

    def forget(self) -> None:
        """Delete the saved answers."""
        if self._saved.is_free:
            self._saved.path.unlink(missing_ok=True)

    def _question(self) -> str:
        """What the answers depend on. Those about the newest build are good for the day."""
        repro = self.repro
        brief = self._brief
        asked = brief.start, brief.end, sorted(brief.options.items()), exported_settings()
        return digest(repro.revision, str(repro.signature), repr(asked), time.strftime("%F"))

    def _save(self) -> None:
        self.answers.question = self._question()
        self._saved.write(msgspec.json.encode(self.answers).decode())

    def _attempt(self, verb: str, earlier: T | None, work: Callable[[], T]) -> T | None:
        """The earlier answer if there is one. Otherwise a new one, if time and the work allow."""
        if earlier:
            self._progress.say(f"== {verb}: done before")
            return earlier
        if self._brief.budget.left < _LEAST_SECONDS:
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

    def reproduce(self) -> None:
        """The first step, without which there is no triage. So its errors are raised."""
        if not self.answers.run:
            self._progress.say("== reproduce")
            self.answers.run = self._commands.runner.first_run(self._name, self._brief.options)
            self._save()

    def try_to_reproduce(self) -> None:
        runner = self._commands.runner
        options = self._brief.options
        self.answers.run = self._attempt(
            "reproduce", self.answers.run, lambda: runner.first_run(self._name, options)
        )
        self._save()

    def go_on(self, report: Callable[["Steps"], object]) -> None:
        """All steps after the first. `report` is called when one has added to the answers."""
        self._bisect()
        self._progress.say(f"Verdict: {verdicts.verdict(self.repro, self.answers)}")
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

    def _seconds(self, share: float) -> float:
        """For one step: a share of the time that is left."""
        return min(self._brief.budget.left * share, _MOST_SECONDS)

    def _place(self, name: str, kind: str) -> str:
        return str(self._outputs.near(self._brief.folder / name, kind, [self.repro.path]).path)

    def _bisect(self) -> None:
        brief = self._brief
        earlier = self.answers.bisection
        flags = SearchFlags(start=brief.start, end=brief.end, budget=brief.budget.left)
        self.answers.bisection = self._attempt(
            "bisect",
            earlier if earlier and earlier.ended == "done" else None,
            lambda: self._commands.bisector.transitions(self.repro, flags, brief.options),
        )

    def _reduce(self) -> None:
        def reduce() -> Reduction:
            file = self._outputs.at(Path(self._place(REDUCED, "reduced script")), "reduced script")
            seconds = self._seconds(0.45 if self._transition else 0.6)
            flags = ReduceFlags(budget=seconds, output=None, as_test=True)
            found = self._commands.reducer.into(file, self.repro, flags, self._options)
            if found.ended == "interrupted":
                raise KeyboardInterrupt
            return found

        self.answers.reduction = self._attempt("reduce", self.answers.reduction, reduce)

    def _ablate(self) -> None:
        self.answers.ablation = self._attempt(
            "ablate",
            self.answers.ablation,
            lambda: self._commands.ablator.ablate(
                self.repro, None, Budget(self._seconds(0.4)), self._options, settings=False
            ),
        )

    def _work_around(self) -> None:
        ablation = self.answers.ablation
        if ablation is None or ablation.rungs[0].outcome != "bug" or self.repro.test:
            return
        budget = Budget(self._seconds(0.6))
        self.answers.workarounds = self._attempt(
            "work around it",
            self.answers.workarounds,
            lambda: self._commands.workaround_finder.after(
                ablation, self.repro, budget, self._options
            ),
        )

    def _explain(self) -> None:
        last = self._transition
        if last is None:
            self.skipped.append(
                "The culprit: naming one takes a build that passes, and none was found."
            )
            return
        flags = ExplainFlags(
            start=last.before if last.confirmed else None,
            end=last.after if last.confirmed else None,
            budget=self._brief.budget.left,
            is_brief=True,
            output=self._place("cure.diff", "patch"),
        )
        self.answers.explanation = self._attempt(
            "explain",
            self.answers.explanation,
            lambda: self._commands.explainer.explain(
                self.repro, flags, self._options, self.answers.ablation
            ),
        )
