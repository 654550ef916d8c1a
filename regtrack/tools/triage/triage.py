"""A triage from its source to its comment: which repro and device to go on with, and the files."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from regtrack.support.budget import Budget
from regtrack.support.errors import InputError, RegtrackError
from regtrack.tools.importing.draft import MOST_SCRIPTS, other_scripts
from regtrack.tools.importing.importing import Importer
from regtrack.tools.importing.proposals import proposals
from regtrack.tools.importing.reports import Report, read_report
from regtrack.tools.importing.thread import script_name
from regtrack.tools.triage import verdicts
from regtrack.tools.triage.options import TriageOptions
from regtrack.tools.triage.result import Triage, Triages
from regtrack.tools.triage.steps import REDUCED, Brief, Steps
from regtrack.tools.triage.view import render_comment
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.comments import claims
from regtrack.tracker.model.dependence import data_dependence
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.needs import is_for_cuda
from regtrack.tracker.model.options import trial_part, word
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.status.duplicates import POSSIBLE, Duplicates
from regtrack.tracker.status.loading import Filters, load_status
from regtrack.tracker.upstream.github import parse_reference

_UNFINISHED = "The triage had not ended when this was written."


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


def triage_all(bench: Bench, sources: Sequence[str], options: TriageOptions) -> Triage | Triages:
    """The budget is shared: each source gets an equal part of what is left."""
    if not sources:
        raise InputError("No source was named.", "Give an issue, a saved text or a repro.")
    if len(sources) == 1:
        return triage(bench, sources[0], options)
    budget = Budget(options["budget"])
    results: list[Triage] = []
    for source, folder in zip(sources, _folders(sources, word(options["output"])), strict=True):
        share = budget.left / (len(sources) - len(results))
        try:
            own: TriageOptions = {**options, "budget": share, "output": folder}
            results.append(triage(bench, source, own))
        except RegtrackError as error:
            bench.progress.warn(error)
            results.append(Triage(source=source, verdict=f"No verdict: {error}"))
    return Triages(results)


def triage(bench: Bench, source: str, options: TriageOptions) -> Triage:
    (folder,) = _folders([source], word(options["output"]))
    start = word(options["start"])
    end = word(options["end"])
    brief = Brief(folder, Budget(options["budget"]), start, end, trial_part(options))
    repro = _own_repro(bench, source)
    report = None
    if repro is None:
        report = read_report(source, bench.settings)
        file = Importer(bench, bench.progress).repro_of(report, folder, yes=options["yes"])
        repro = bench.repros.find(str(file))

    def write_so_far(steps: Steps) -> None:
        _conclude(bench, source, folder, steps, [_UNFINISHED])

    try:
        steps = _reproduce(bench, repro, brief)
        steps.go_on(write_so_far)
        if not steps.reproduced:
            others = _other_repros(bench, steps.repro, report, folder, yes=options["yes"])
            steps = _otherwise(bench, steps, others, brief)
        if steps.how:
            steps.go_on(write_so_far)
    except KeyboardInterrupt:
        bench.progress.say(
            f"What has ended is kept in {folder}; the same command goes on from there."
        )
        raise
    result = _conclude(bench, source, folder, steps, [])
    if not steps.skipped:
        steps.forget()
    bench.progress.say(f"Wrote {', '.join(result.files)}")
    return result


def _own_repro(bench: Bench, source: str) -> Repro | None:
    """A name or a script is run as it is. Anything else is a report."""
    if source.partition("::")[0].lower().endswith(".py"):
        return bench.repros.find(source)
    is_text = source == "-" or (os.path.exists(source) and not os.path.isdir(source))
    if is_text or parse_reference(source):  # no repro may stand in for an issue
        return None
    with suppress(InputError):
        return bench.repros.find(source)
    return None


def _may_simulate(bench: Bench, brief: Brief) -> bool:
    return brief.options.get("device", "auto") == Device.AUTO and not bench.trials.has_gpu


def _on_hardware(bench: Bench, brief: Brief) -> Brief:
    """--gpu-arch is only for the simulation that may follow."""
    if _may_simulate(bench, brief):
        return replace(brief, options={**brief.options, "gpu_arch": None})
    return brief


def _reproduce(bench: Bench, repro: Repro, brief: Brief) -> Steps:
    """The steps to go on with: on a simulated GPU, if the bug shows only there."""
    steps = Steps(bench, repro, _on_hardware(bench, brief))
    steps.reproduce()
    if steps.reproduced or not (_may_simulate(bench, brief) and is_for_cuda(repro)):
        return steps
    bench.progress.say("It was written for CUDA and does not show on the CPU; trying cuda-sim")
    brief = replace(brief, options={**brief.options, "device": Device.CUDA_SIM.value})
    simulated = Steps(bench, repro, brief)
    simulated.try_to_reproduce()
    if simulated.reproduced:
        steps.forget()
        return simulated
    simulated.forget()
    ended = simulated.standing.history.outcomes()
    tried = ", ".join(f"{outcome} on {build}" for build, outcome in ended.items())
    steps.skipped += simulated.skipped or [f"On a simulated GPU it is only {tried}."]
    return steps


def _other_repros(
    bench: Bench, repro: Repro, report: Report | None, folder: Path, *, yes: bool
) -> Iterator[tuple[str, Path]]:
    """The report's other scripts, and then changed copies of this one. Each with how it differs."""
    importer = Importer(bench, bench.progress)
    if report:
        for choice in other_scripts(report)[:MOST_SCRIPTS]:
            path = importer.other_repro(report, choice, repro.path, yes=yes)
            yield f"as {script_name(report, choice)}", path
    for proposal in proposals(repro, report.posts if report else ()):
        yield proposal.how, proposal.written(repro, folder, bench.outputs)


def _otherwise(
    bench: Bench, first: Steps, others: Iterator[tuple[str, Path]], brief: Brief
) -> Steps:
    """The steps of the first of the others that shows the bug, or else the `first` ones."""
    for how, path in others:
        bench.progress.say(f"It has not shown so far; trying it {how}")
        steps = Steps(bench, bench.repros.find(str(path)), _on_hardware(bench, brief))
        steps.try_to_reproduce()
        if steps.reproduced:
            steps.how = how
            return steps
        first.skipped += steps.skipped
        first.tried.append(how)
        if steps.repro.one_off:
            path.unlink()
    return first


def _conclude(bench: Bench, source: str, folder: Path, steps: Steps, caveats: list[str]) -> Triage:
    """Sum up the answers so far, and write the comment."""
    repro = steps.repro
    answers = steps.answers
    explained = answers.explanation
    standing = steps.standing
    result = Triage(
        source=source,
        repro=repro.argument,
        title=repro.header.title,
        folder=str(folder),
        reproduced=steps.reproduced,
        verdict=steps.verdict,
        transitions=answers.bisection.transitions if answers.bisection else [],
        layer=answers.ablation.layer if answers.ablation else None,
        functions=explained.functions if explained and explained.diff else [],
        is_whole=not (steps.is_cut_short or caveats),
        proven=bool(explained and explained.proven),
        untested=[
            *verdicts.gaps(repro, answers, standing.history.outcomes()),
            *bench.resolver.beyond_newest(),
            *steps.skipped,
            *caveats,
        ],
    )
    result.data_dependence = data_dependence(steps.bug)
    result.is_compiler_bug = claims.is_compilers(standing, result.data_dependence)
    if not result.is_compiler_bug:
        result.layer = None
    if steps.reproduced:
        status = load_status(bench.store, bench.catalog, Filters(scripts=True))
        result.labels = verdicts.labels(repro, answers, standing) if result.is_compiler_bug else []
        result.duplicates = Duplicates(status).of(repro, POSSIBLE)
    fit = bench.posting.fit_result
    shown = replace(repro, source=bench.posting.fit(repro.source))
    result.comment = render_comment(fit(result), shown, fit(answers))
    comment = bench.outputs.near(folder / "comment.md", "comment", [Path(source).resolve()])
    comment.write(result.comment)
    files = [str(comment.path), str(_script_in(bench, folder, repro))]
    if answers.reduction:
        files.append(answers.reduction.file)
    if answers.reduction and answers.reduction.test:
        test = bench.outputs.near(folder / "test_reduced.py", "test", [repro.path])
        test.write(answers.reduction.test.source)
        files.append(str(test.path))
    if explained and explained.patch:
        files.append(explained.patch)
    result.files = sorted(files)
    return result


def _script_in(bench: Bench, folder: Path, repro: Repro) -> Path:
    """The repro's file in the folder, which is a copy unless it was imported there."""
    name = repro.path.name
    if repro.path.parent == folder.resolve():
        return folder / name
    if name == REDUCED:
        name = f"repro_{name}"
    copy = bench.outputs.near(folder / name, "copy of a repro")
    copy.write(repro.source)
    return copy.path
