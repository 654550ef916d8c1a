"""A triage from its source to its comment: which repro and device to go on with, and the files."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from regtrack.catalog.folders import Catalog
from regtrack.catalog.header import without_header, write_header
from regtrack.catalog.repro import neighbours
from regtrack.importing import reruns
from regtrack.model.devices import Device
from regtrack.model.needs import is_for_cuda
from regtrack.model.options import TrialOptions
from regtrack.model.posting import Posting
from regtrack.model.repro import Repro
from regtrack.model.results.triage import Triage, Triages
from regtrack.report import verdicts
from regtrack.report.triage import render_comment
from regtrack.status.duplicates import duplicates_of
from regtrack.status.loading import Filters, load_status
from regtrack.store.store import Store
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, RegtrackError
from regtrack.support.outputs import Outputs
from regtrack.support.progress import Progress
from regtrack.upstream.github import parse_reference
from regtrack.workflows.importing import Importer
from regtrack.workflows.repros import Repros
from regtrack.workflows.triage.steps import REDUCED, Brief, Commands, Steps

_UNFINISHED = "The triage had not ended when this was written."


@dataclass(frozen=True, kw_only=True)
class TriageFlags:
    """The flags that only `triage` has. `regtrack triage --help` says what each does."""

    start: str | None
    end: str | None
    budget: float
    output: str | None
    yes: bool = False


def _folders(sources: Sequence[str], output: str | None) -> list[Path]:
    """One for each source, named after it."""
    if output and len(sources) == 1:
        return [Path(output)]
    names: list[str] = []
    for number, source in enumerate(sources):
        stem = Path(source.partition("#issue")[0]).stem
        name = re.sub(r"[^\w.-]+", "_", stem, flags=re.A).strip("._-")[:80] or "report"
        names.append(f"{name}-{number}" if name in names else name)
    return [Path(output, name) if output else Path(f"triage-{name}") for name in names]


@dataclass(frozen=True)
class Triager:
    """Takes reports and repros through all steps, and writes a folder for each."""

    commands: Commands
    repros: Repros
    importer: Importer
    store: Store
    catalog: Catalog
    outputs: Outputs
    posting: Posting
    progress: Progress
    has_gpu: bool

    def triage_all(
        self, sources: Sequence[str], flags: TriageFlags, options: TrialOptions
    ) -> Triage | Triages:
        """The budget is shared: each source gets an equal part of what is left."""
        if not sources:
            raise InputError("No source was named.", "Give an issue, a saved text or a repro.")
        if len(sources) == 1:
            return self.triage(sources[0], flags, options)
        budget = Budget(flags.budget)
        results: list[Triage] = []
        for source, folder in zip(sources, _folders(sources, flags.output), strict=True):
            share = budget.left / (len(sources) - len(results))
            try:
                own = replace(flags, budget=share, output=str(folder))
                results.append(self.triage(source, own, options))
            except RegtrackError as error:
                self.progress.warn(error)
                results.append(Triage(source=source, verdict=f"No verdict: {error}"))
        return Triages(results)

    def triage(self, source: str, flags: TriageFlags, options: TrialOptions) -> Triage:
        (folder,) = _folders([source], flags.output)
        brief = Brief(folder, Budget(flags.budget), flags.start, flags.end, options)
        repro = self._own_repro(source)
        if repro is None:
            file = self.importer.repro_of(self.importer.read(source), folder, yes=flags.yes)
            repro = self.repros.find(str(file))

        def write_so_far(steps: Steps) -> None:
            self._conclude(source, folder, steps, [_UNFINISHED])

        try:
            steps = self._reproduce(repro, brief)
            steps.go_on(write_so_far)
            if not steps.reproduced and (second := self._on_filled_cache(repro, brief)):
                steps = second
                steps.go_on(write_so_far)
        except KeyboardInterrupt:
            self.progress.say(
                f"What has ended is kept in {folder}; the same command goes on from there."
            )
            raise
        result = self._conclude(source, folder, steps, [])
        if not steps.skipped:
            steps.forget()
        self.progress.say(f"Wrote {', '.join(result.files)}")
        return result

    def _own_repro(self, source: str) -> Repro | None:
        """A name or a script is run as it is. Anything else is a report."""
        if source.partition("::")[0].lower().endswith(".py"):
            return self.repros.find(source)
        is_text = source == "-" or (os.path.exists(source) and not os.path.isdir(source))
        if is_text or parse_reference(source):  # no repro may stand in for an issue
            return None
        with suppress(InputError):
            return self.repros.find(source)
        return None

    def _steps(self, repro: Repro, brief: Brief, saved_as: str = "progress.json") -> Steps:
        return Steps(
            self.commands, self.repros, self.outputs, self.progress, repro, brief, saved_as
        )

    def _may_simulate(self, brief: Brief) -> bool:
        return brief.options.get("device", "auto") == Device.AUTO and not self.has_gpu

    def _on_hardware(self, brief: Brief) -> Brief:
        """--gpu-arch is only for the simulation that may follow."""
        if self._may_simulate(brief):
            return replace(brief, options={**brief.options, "gpu_arch": None})
        return brief

    def _reproduce(self, repro: Repro, brief: Brief) -> Steps:
        """The steps to go on with: on a simulated GPU, if the bug shows only there."""
        steps = self._steps(repro, self._on_hardware(brief))
        steps.reproduce()
        if steps.reproduced or not (self._may_simulate(brief) and is_for_cuda(repro)):
            return steps
        self.progress.say("It was written for CUDA and does not show on the CPU; trying cuda-sim")
        brief = replace(brief, options={**brief.options, "device": Device.CUDA_SIM.value})
        simulated = self._steps(repro, brief, "cuda-sim-progress.json")
        simulated.try_to_reproduce()
        if simulated.reproduced:
            steps.forget()
            return simulated
        simulated.forget()
        ended = verdicts.outcomes(simulated.answers)
        tried = ", ".join(f"{outcome} on {build}" for build, outcome in ended.items())
        steps.skipped += simulated.skipped or [f"On a simulated GPU it is only {tried}."]
        return steps

    def _on_filled_cache(self, repro: Repro, brief: Brief) -> Steps | None:
        """The steps of a copy that runs twice, if that shows a bug which an empty cache hides."""
        repro = self.repros.find(repro.argument)
        code = without_header(repro.source)
        if repro.test or repro.header.ranks or "compile" not in code or reruns.runs_twice(code):
            return None
        if neighbours(repro):  # the copy would not find them
            return None
        self.progress.say("It has not shown so far; trying a second run on a filled compile cache")
        file = self.outputs.near(brief.folder / f"{repro.path.stem}_second_run.py", "repro")
        header = msgspec.structs.replace(repro.header, affected={}, fails_otherwise={})
        file.write(write_header(header, repro.dependencies) + reruns.as_second_run(code))
        steps = self._steps(self.repros.find(str(file.path)), self._on_hardware(brief))
        steps.reproduce()
        if steps.reproduced:
            return steps
        file.path.unlink()
        return None

    def _conclude(self, source: str, folder: Path, steps: Steps, caveats: list[str]) -> Triage:
        """Sum up the answers so far, and write the comment."""
        repro = steps.repro
        answers = steps.answers
        explained = answers.explanation
        result = Triage(
            source=source,
            repro=repro.argument,
            title=repro.header.title,
            folder=str(folder),
            reproduced=steps.reproduced,
            verdict=verdicts.verdict(repro, answers),
            transitions=answers.bisection.transitions if answers.bisection else [],
            layer=answers.ablation.layer if answers.ablation else None,
            functions=explained.functions if explained and explained.diff else [],
            proven=bool(explained and explained.proven),
            untested=[*verdicts.gaps(repro, answers), *steps.skipped, *caveats],
        )
        if steps.reproduced:
            status = load_status(self.store, self.catalog, Filters(scripts=True))
            result.labels = verdicts.labels(repro, answers)
            result.duplicates = duplicates_of(status, repro.revision)
        fit = self.posting.fit_result
        shown = replace(repro, source=self.posting.fit(repro.source))
        result.comment = render_comment(fit(result), shown, fit(answers))
        comment = self.outputs.near(folder / "comment.md", "comment", [Path(source).resolve()])
        comment.write(result.comment)
        files = [str(comment.path), str(self._script_in(folder, repro))]
        if answers.reduction:
            files.append(answers.reduction.file)
        if answers.reduction and answers.reduction.test:
            test = self.outputs.near(folder / "test_reduced.py", "test", [repro.path])
            test.write(answers.reduction.test.source)
            files.append(str(test.path))
        if explained and explained.patch:
            files.append(explained.patch)
        result.files = sorted(files)
        return result

    def _script_in(self, folder: Path, repro: Repro) -> Path:
        """The repro's file in the folder, which is a copy unless it was imported there."""
        name = repro.path.name
        if repro.path.parent == folder.resolve():
            return folder / name
        if name == REDUCED:
            name = f"repro_{name}"
        copy = self.outputs.near(folder / name, "copy of a repro")
        copy.write(repro.source)
        return copy.path
