"""`regtrack triage`: every other step in turn, within one budget, keeping what each gives."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from regtrack.catalog.header import without_header, write_header
from regtrack.catalog.repro import neighbours
from regtrack.importing import reruns
from regtrack.model.devices import is_for_cuda
from regtrack.model.posting import Posting
from regtrack.model.repro import Repro
from regtrack.model.results.triage import Answers, Triage
from regtrack.report import verdicts
from regtrack.report.triage import render_comment
from regtrack.status.duplicates import duplicates_of
from regtrack.status.model import Status
from regtrack.support.errors import InputError, RegtrackError
from regtrack.support.files import digest
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.upstream.github import parse_reference

Step = Callable[..., dict[str, Any]]
_LEAST_SECONDS = 20  # a step that has less than this is not begun
_STATE, _REDUCED = "progress.json", "reduced.py"


@dataclass(frozen=True)
class Steps:
    find: Callable[[str], Repro]
    write: Callable[[str, Path], Path]  # the repro of a report; a new one goes into the folder
    reproduce: Step
    bisect: Step
    reduce: Step
    ablate: Step
    explain: Step
    posting: Posting
    status: Callable[[], Status]
    simulated: "Steps | None" = None  # the same on cuda-sim, where there is no GPU


def _own_repro(steps: Steps, source: str) -> Repro | None:
    """A name or a script is run as it is. Anything else is a report."""
    if source.partition("::")[0].lower().endswith(".py"):
        return steps.find(source)
    if parse_reference(source):  # no file in a folder of repros may stand in for an issue
        return None
    with suppress(InputError):
        is_text = source == "-" or (os.path.exists(source) and not os.path.isdir(source))
        return None if is_text else steps.find(source)
    return None


class _Run:
    def __init__(
        self,
        steps: Steps,
        outputs: Outputs,
        progress: Progress,
        repro: Repro,
        folder: Path,
        deadline: float,
        asked: object,
        state: str = _STATE,
    ) -> None:
        self._steps, self._progress, self._folder, self._deadline = (
            steps,
            progress,
            folder,
            deadline,
        )
        self._name, self.skipped = repro.argument, list[str]()
        self._outputs = outputs
        self._script = repro.path
        self.state = outputs.near(folder / state, "note")
        self._asked = asked
        self.answers = Answers(question := self._question())
        with suppress(OSError, msgspec.MsgspecError):
            earlier = msgspec.json.decode(self.state.path.read_bytes(), type=Answers)
            self.answers = earlier if earlier.question == question else self.answers

    def _question(self) -> str:
        """What the answers depend on. Those about the newest build are good for the day."""
        repro = self._steps.find(self._name)  # a step may have filled in its signature
        return digest(repro.revision, str(repro.signature), repr(self._asked), time.strftime("%F"))

    @property
    def _left(self) -> float:
        return self._deadline - time.monotonic()

    def _step(
        self, key: str, verb: str, do: Callable[[], dict[str, Any]], *, always: bool = False
    ) -> None:
        if getattr(self.answers, key):
            return self._progress.say(f"== {verb}: done before")
        if self._left < _LEAST_SECONDS and not always:
            return self.skipped.append(f"The budget left no time to {verb}.")
        self._progress.say(f"== {verb}")
        try:
            answer = do()
        except RegtrackError as error:
            if always:
                raise
            self._progress.warn(error)
            return self.skipped.append(f"Could not {verb}: {error}")
        if answer.get("ended") == "interrupted":
            raise KeyboardInterrupt
        self.answers = msgspec.convert(msgspec.to_builtins(self.answers) | {key: answer}, Answers)
        self.answers.question = self._question()
        self.state.write(msgspec.json.encode(self.answers).decode())

    def _place(self, name: str, kind: str) -> Path:
        return self._outputs.near(self._folder / name, kind, [self._script]).path

    @property
    def reproduced(self) -> bool:
        return "bug" in verdicts.outcomes(self.answers).values()

    def reproduce(self, *, always: bool = True) -> None:
        if not self.answers.run:
            self._step("run", "reproduce", lambda: self._steps.reproduce(self._name), always=always)

    def forget(self) -> None:
        if self.state.is_free:
            self.state.path.unlink(missing_ok=True)

    def go(self) -> None:
        steps, name = self._steps, self._name
        self.reproduce()
        self._step("bisection", "bisect", lambda: steps.bisect(name))
        if not self.reproduced:
            return
        found = self.answers.bisection
        seen: dict[str, Any] = {"oracles": found.oracles} if found else {}
        share = 0.45 if found and found.transitions else 0.8
        self._step(
            "reduction",
            "reduce",
            lambda: steps.reduce(
                name,
                budget=min(self._left * share, 600),
                output=self._place(_REDUCED, "reduced script"),
                **seen,
            ),
        )
        self._step("ablation", "ablate", lambda: steps.ablate(name, **seen))
        if found and found.transitions:
            last = found.transitions[-1]
            bounds = {"start": last.before, "end": last.after} if last.confirmed else {}
            self._step(
                "explanation",
                "explain",
                lambda: steps.explain(
                    name,
                    budget=min(self._left, 600),
                    output=self._place("cure.diff", "patch"),
                    **bounds,
                    **seen,
                ),
            )
        else:
            self.skipped.append(
                "The culprit: naming one takes a build that passes, and none was found."
            )


def _conclude(
    steps: Steps, outputs: Outputs, source: str, folder: Path, repro: Repro, run: _Run
) -> Triage:
    answers, explained = run.answers, run.answers.explanation
    reproduced = run.reproduced
    result = Triage(
        source=source,
        repro=repro.argument,
        title=repro.header.title,
        folder=str(folder),
        reproduced=reproduced,
        verdict=verdicts.verdict(repro, answers),
        transitions=answers.bisection.transitions if answers.bisection else [],
        layer=answers.ablation.layer if answers.ablation else None,
        functions=explained.functions if explained and explained.diff else [],
        proven=bool(explained and explained.proven),
        labels=verdicts.labels(repro, answers) if reproduced else [],
        duplicates=duplicates_of(steps.status(), repro.revision) if reproduced else [],
        untested=[*verdicts.gaps(repro, answers), *run.skipped],
    )
    posting = steps.posting
    shown = replace(repro, source=posting.fit(repro.source))
    result.comment = render_comment(posting.fit_result(result), shown, posting.fit_result(answers))
    comment = outputs.near(folder / "comment.md", "comment", [Path(source).resolve()])
    comment.write(result.comment)
    script = repro.path
    if script.parent != folder.resolve():
        name = f"repro_{script.name}" if script.name == _REDUCED else script.name
        copy = outputs.near(folder / name, "copy of a repro")
        copy.write(repro.source)
        script = copy.path
    reduced = answers.reduction and answers.reduction.file
    files = [comment.path, folder / script.name, reduced, explained and explained.patch]
    result.files = sorted(str(file) for file in files if file)
    return result


def _second_run(steps: Steps, outputs: Outputs, repro: Repro, folder: Path) -> Repro | None:
    """The repro made to run twice, since a trial's empty cache hides some bugs."""
    code = without_header(repro.source)
    if repro.test or repro.header.ranks or "compile" not in code or reruns.runs_twice(code):
        return None
    if neighbours(repro):  # the copy would not find them
        return None
    file = outputs.near(folder / f"{repro.path.stem}_second_run.py", "repro")
    header = msgspec.structs.replace(repro.header, affected={}, fails_otherwise={})
    file.write(write_header(header, repro.dependencies) + reruns.as_second_run(code))
    return steps.find(str(file.path))


def _better_of(on_cpu: _Run, simulated: _Run) -> _Run:
    """The one to go on with. Where the simulation shows nothing either, the comment says so."""
    simulated.reproduce(always=False)
    if simulated.reproduced:
        on_cpu.forget()
        return simulated
    simulated.forget()
    ended = verdicts.outcomes(simulated.answers)
    tried = ", ".join(f"{outcome} on {build}" for build, outcome in ended.items())
    on_cpu.skipped += simulated.skipped or [f"On a simulated GPU it is only {tried}."]
    return on_cpu


def _triage(
    steps: Steps,
    outputs: Outputs,
    progress: Progress,
    source: str,
    folder: Path,
    deadline: float,
    asked: object,
) -> Triage:
    repro = _own_repro(steps, source) or steps.find(str(steps.write(source, folder)))
    run = _Run(steps, outputs, progress, repro, folder, deadline, asked)
    try:
        run.reproduce()
        if not run.reproduced and steps.simulated and is_for_cuda(repro):
            progress.say("It was written for CUDA and does not show on the CPU; trying cuda-sim")
            state = f"cuda-sim-{_STATE}"
            simulated = _Run(
                steps.simulated, outputs, progress, repro, folder, deadline, asked, state
            )
            run = _better_of(run, simulated)
        run.go()
        if not run.reproduced and (again := _second_run(steps, outputs, repro, folder)):
            progress.say("It has not shown so far; trying a second run on a filled compile cache")
            second = _Run(steps, outputs, progress, again, folder, deadline, asked)
            second.reproduce()
            if second.reproduced:
                second.go()
                repro, run = again, second
            else:
                again.path.unlink()
    except KeyboardInterrupt:
        progress.say(f"What has ended is kept in {folder}; the same command goes on from there.")
        raise
    result = _conclude(steps, outputs, source, folder, steps.find(repro.argument), run)
    if not run.skipped:
        run.forget()
    progress.say(f"Wrote {', '.join(result.files)}")
    return result


def triage_all(
    steps: Steps,
    outputs: Outputs,
    progress: Progress,
    sources: Sequence[str],
    output: Path | None,
    budget: float,
    asked: object,
) -> list[Triage]:
    """The budget is shared: each source gets an equal part of what is left."""
    if not sources:
        raise InputError("No source was named.", "Give an issue, a saved text or a repro.")
    results, deadline, names = [], time.monotonic() + budget, set[str]()
    for number, source in enumerate(sources):
        name = (
            re.sub(r"[^\w.-]+", "_", Path(source.partition("#issue")[0]).stem, flags=re.A).strip(
                "._-"
            )[:80]
            or "report"
        )
        names.add(name := f"{name}-{number}" if name in names else name)
        folder = (
            Path(f"triage-{name}")
            if output is None
            else output
            if len(sources) == 1
            else output / name
        )
        share = time.monotonic() + (deadline - time.monotonic()) / (len(sources) - number)
        try:
            results.append(_triage(steps, outputs, progress, source, folder, share, asked))
        except RegtrackError as error:
            if len(sources) == 1:
                raise
            progress.warn(error)
            results.append(Triage(source=source, verdict=f"No verdict: {error}"))
    return results
