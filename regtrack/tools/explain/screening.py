"""Find the healthy programs that never reach a patch, many in one process.

Most of a small program's time goes to its process's first compile. A process stops at the first
program that reaches the patch, since from then on torch's caches could hide it from the next.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from regtrack.support.lanes import together
from regtrack.tools.explain.experiments import Experiments, any_failure
from regtrack.tracker.catalog.healthy import in_turn
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.request import Instruments, Request

_FRUITLESS = 2  # processes in a row that clear nothing, after which the rest likely reach it too


def _cleared_in_file(
    trials: Experiments, build: Build, asked: Instruments, program: Request, names: list[str]
) -> list[str]:
    cleared: list[str] = []
    fruitless = 0
    while names and fruitless < _FRUITLESS:
        request = replace(in_turn(program, names), instruments=asked)
        (ran,) = trials.run(build, [request], any_failure)
        ended = [name for name in names if ran.seen and name in ran.seen.reached]
        cleared += ended
        names = names[len(ended) + 1 :]
        fruitless = 0 if ended else fruitless + 1
    return cleared


def unreached(
    trials: Experiments, build: Build, asked: Instruments, programs: Mapping[str, Request]
) -> set[str]:
    """Of these healthy programs, some that end well and run none of the marked grafts."""
    by_source: dict[str, list[str]] = {}
    for name, program in programs.items():
        by_source.setdefault(program.repro.source, []).append(name)
    files = [
        partial(_cleared_in_file, trials, build, asked, programs[names[0]], names)
        for names in by_source.values()
    ]
    return {name for cleared in together(*files) for name in cleared}
