"""`regtrack triage`: every other step in turn, within one budget, keeping what each gives."""

import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from regtrack.model.repro import Repro
from regtrack.model.results.triage import Answers, Triage
from regtrack.report import verdicts
from regtrack.report.triage import render_comment
from regtrack.status.duplicates import duplicates_of
from regtrack.status.model import Status
from regtrack.support.errors import InputError, RegtrackError
from regtrack.support.files import digest, file_digest, write_whole
from regtrack.support.progress import Progress

Step = Callable[..., dict[str, Any]]
_LEAST_SECONDS = 20  # a step that has less than this is not begun
_STATE = "progress.json"


@dataclass(frozen=True)
class Steps:
    find: Callable[[str], Repro]
    write: Callable[[str, Path], str]  # imports a report into a folder, and returns the file
    reproduce: Step
    bisect: Step
    reduce: Step
    ablate: Step
    explain: Step
    status: Callable[[], Status]


def _own_repro(steps: Steps, source: str) -> Repro | None:
    """A name or a script is run as it is. Anything else is a report."""
    if source.partition("::")[0].lower().endswith(".py"):
        return steps.find(source)
    with suppress(InputError):
        is_text = source == "-" or (os.path.exists(source) and not os.path.isdir(source))
        return None if is_text else steps.find(source)
    return None


def _imported(steps: Steps, source: str, folder: Path) -> Repro:
    """Once for each text, so that the same command goes on, and edits by hand stay."""
    mark = folder / ".source"
    stamp = digest(
        source if not os.path.isfile(source) else file_digest(source), source == "-" and time.time()
    )
    was, _, name = mark.read_text().partition(" ") if mark.is_file() else ("", "", "")
    if was != stamp or not (folder / name).is_file():
        with tempfile.TemporaryDirectory() as staging:  # a report without code leaves no folder
            draft = Path(steps.write(source, Path(staging)))
            names = (f"{draft.stem}{f'_{n}' * (n > 1)}.py" for n in range(1, 10_000))
            name = next(each for each in names if not (folder / each).exists())
            write_whole(folder / name, draft.read_bytes())
        write_whole(mark, f"{stamp} {name}".encode())
    return steps.find(str(folder / name))


class _Run:
    def __init__(
        self,
        steps: Steps,
        progress: Progress,
        repro: Repro,
        folder: Path,
        deadline: float,
        question: str,
    ) -> None:
        self._steps, self._progress, self._folder, self._deadline = (
            steps,
            progress,
            folder,
            deadline,
        )
        self._name, self.skipped = repro.argument, list[str]()
        self.answers = Answers(question)
        with suppress(OSError, msgspec.MsgspecError):
            earlier = msgspec.json.decode((folder / _STATE).read_bytes(), type=Answers)
            self.answers = earlier if earlier.question == question else self.answers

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
        write_whole(self._folder / _STATE, msgspec.json.encode(self.answers))

    def _fresh(self, name: str) -> Path:
        """An earlier one, which may have been edited, is kept beside it."""
        if (path := self._folder / name).exists():
            path.rename(
                path.with_name(f"{path.stem}-{time.strftime('%Y%m%d-%H%M%S')}{path.suffix}")
            )
        return path

    def go(self) -> None:
        steps, name = self._steps, self._name
        self._step("run", "reproduce", lambda: steps.reproduce(name), always=True)
        self._step("bisection", "bisect", lambda: steps.bisect(name))
        failing = [
            build for build, outcome in verdicts.outcomes(self.answers).items() if outcome == "bug"
        ]
        if not failing:
            return
        found = self.answers.bisection
        seen: dict[str, Any] = {"oracles": found.oracles} if found else {}
        share = 0.45 if found and found.transitions else 0.8
        self._step(
            "reduction",
            "reduce",
            lambda: steps.reduce(
                name, budget=min(self._left * share, 600), output=self._fresh("reduced.py"), **seen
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
                    output=self._fresh("cure.diff"),
                    **bounds,
                    **seen,
                ),
            )
        else:
            self.skipped.append(
                "The culprit: naming one takes a build that passes, and none was found."
            )


def _conclude(steps: Steps, source: str, folder: Path, repro: Repro, run: _Run) -> Triage:
    answers, explained = run.answers, run.answers.explanation
    reproduced = "bug" in verdicts.outcomes(answers).values()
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
    result.comment = render_comment(result, repro, answers)
    write_whole(folder / "comment.md", result.comment.encode())
    if repro.path.parent != folder.resolve():
        write_whole(folder / repro.path.name, repro.source.encode())
    result.files = sorted(
        str(path) for path in folder.iterdir() if path.suffix in (".py", ".md", ".diff")
    )
    return result


def _triage(
    steps: Steps, progress: Progress, source: str, folder: Path, deadline: float, asked: object
) -> Triage:
    repro = _own_repro(steps, source) or _imported(steps, source, folder)
    # Answers about the newest build are good for the day.
    run = _Run(
        steps,
        progress,
        repro,
        folder,
        deadline,
        digest(repro.revision, repr(asked), time.strftime("%F")),
    )
    try:
        run.go()
    except KeyboardInterrupt:
        progress.say(f"What has ended is kept in {folder}; the same command goes on from there.")
        raise
    result = _conclude(steps, source, folder, steps.find(repro.argument), run)
    if not run.skipped:
        (folder / _STATE).unlink(missing_ok=True)
    progress.say(f"Wrote {', '.join(result.files)}")
    return result


def triage_all(
    steps: Steps,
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
            results.append(_triage(steps, progress, source, folder, share, asked))
        except RegtrackError as error:
            if len(sources) == 1:
                raise
            progress.warn(error)
            results.append(Triage(source=source, verdict=f"No verdict: {error}"))
    return results
