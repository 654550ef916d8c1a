"""What a cure does to programs that worked: `vet`'s check, and one on how they are traced."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from regtrack.tools.explain.experiments import Experiments, OutOfTimeError
from regtrack.tools.explain.result import Regressions
from regtrack.tools.vet.changes import changed_functions
from regtrack.tools.vet.harm import CodeChange, other_programs
from regtrack.tracker.grafting.transplant import Transplant
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Instruments, Request


def _tracings(trials: Experiments, build: Build, programs: Mapping[str, Request]) -> dict[str, str]:
    asked = Instruments(hasty=True, capture=True)
    ran = trials.run(build, [replace(each, instruments=asked) for each in programs.values()])
    return {name: each.seen.tracing for name, each in zip(programs, ran, strict=True) if each.seen}


def _traced_otherwise(
    trials: Experiments,
    builds: tuple[Build, Build],
    programs: Mapping[str, Request],
    patched: Mapping[str, str],
) -> list[str]:
    """Programs that both builds trace alike, and the patched build in another way.

    The passing build has the whole change, so such a difference is no part of the cure.
    """
    failing, passing = builds
    stock = _tracings(trials, failing, {name: programs[name] for name in patched})
    changed = {name: programs[name] for name in stock if stock[name] != patched[name]}
    return [
        f"{name} (other graphs, guards or dynamic sizes than on either build)"
        for name, tracing in _tracings(trials, passing, changed).items()
        if tracing == stock[name]
    ]


def regressions(
    trials: Experiments,
    builds: tuple[Build, Build],
    transplant: Transplant,
    corpus: Sequence[Repro],
) -> Regressions:
    """`builds` are the failing one, which gets the patch, and the passing one."""
    failing = builds[0]
    files = [place.file for place in transplant.functions]
    programs = other_programs(failing, files, corpus, trials.request.device)
    with trials.laid(failing, transplant) as patched:
        functions = [*changed_functions(failing, patched, transplant.files)]
        change = CodeChange(trials.trials, failing, patched, functions)
        harm = change.harm(programs, trials.budget)
    trials.count += len(harm.ran)
    if len(harm.ran) < len(programs):
        raise OutOfTimeError

    # Every program meets a change that is no function, or that acts on import.
    moved = [new for place, _, new in transplant.pairs() if new and place in transplant.functions]
    is_met_by_all = transplant.acts_on_import or any(new.kind != "function" for new in moved)
    reaching = {
        name: seen.tracing
        for name, seen in harm.passed.items()
        if is_met_by_all or any(seen.lines.values())
    }
    broken = list(harm.broken.values())
    found = Regressions(len(harm.passed) + len(broken), len(reaching) + len(broken), broken)
    if not broken and not all(file.startswith("torch/_inductor/") for file in files):
        found.broken = _traced_otherwise(trials, builds, programs, reaching)
    if not transplant.acts_on_import:
        found.unrun = [f"{each.function}: {each.code}" for each in change.unrun()]
    return found
