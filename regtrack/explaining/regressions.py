"""Does a patch break what worked? Run the corpus and the healthy programs that can reach it."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from regtrack.catalog.healthy import healthy_programs
from regtrack.explaining.experiments import Ended, Experiments
from regtrack.explaining.reach import Reach, only_when_called
from regtrack.model.build import Build
from regtrack.model.failures import Failure, Outcome
from regtrack.model.header import expected_outcome
from regtrack.model.judging import decide
from regtrack.model.repro import Repro
from regtrack.model.request import Instruments, Request
from regtrack.model.results.findings import Regressions
from regtrack.model.script import may_use_inductor
from regtrack.model.trial import Trial
from regtrack.transplant.transplant import Transplant

_SECONDS = 120
_BACKENDS = {  # the cheapest first, each with the files that it runs
    "eager": "torch/_dynamo/",
    "aot_eager": "torch/(?!_inductor|_decomp|_refs|_prims)",
    "aot_eager_decomp_partition": "torch/(?!_inductor/(?!decomposition))",
    "inductor": "",
}


def _judge(trial: Trial) -> tuple[Outcome, Failure | None]:
    return decide(trial.failure, None)


def _programs(
    build: Build, files: Sequence[str], corpus: Sequence[Repro], device: str
) -> dict[str, Request]:
    """With the cheapest backend that runs the changed files."""
    if not (build.torch_folder / "_dynamo" / "eval_frame.py").exists():
        return {}  # none of them could pass
    backend = next(
        name for name, runs in _BACKENDS.items() if all(re.match(runs, file) for file in files)
    )
    passing = [
        repro for repro in corpus if expected_outcome(repro.header, "cpu", build.version) == "pass"
    ]
    return healthy_programs(backend, device) | {
        repro.name: Request(repro, device) for repro in passing
    }


def _uses_inductor(program: Request) -> bool:
    backend = program.variant.args[-1:]  # of a healthy program
    return (
        backend == ("inductor",) if backend else may_use_inductor(ast.unparse(program.repro.tree))
    )


def _first_runs(
    trials: Experiments, build: Build, transplant: Transplant, programs: dict[str, Request]
) -> dict[str, Ended | None]:
    """With the patch. None for a program that is known to pass without reaching it."""
    reach = Reach(build)
    selective = only_when_called(transplant)
    grafts = () if transplant.acts_on_import else tuple(transplant.grafts(marked=True))
    # The first of these sets up Inductor's patterns for itself, and so under the patch.
    lowered = [name for name in programs if _uses_inductor(programs[name])]
    requests = {}
    for name, program in programs.items():
        asked = Instruments(grafts=grafts, hasty=True, patterns=name in lowered[1:])
        request = replace(program, instruments=asked)
        if selective and not reach.known(request):
            requests[name] = replace(program, instruments=structs.replace(asked, profile=True))
        elif not (selective and reach.misses(request, transplant)):
            requests[name] = request
    if transplant.acts_on_import:
        runs = trials.patched(build, transplant, [*requests.values()], _judge)
    else:
        runs = trials.run(build, [*requests.values()], _judge)
    for request, run in zip(requests.values(), runs, strict=True):
        if run.outcome == "pass" and run.seen and run.seen.calls and not run.seen.reached:
            reach.keep(request, run.seen.calls)
    return dict.fromkeys(programs) | dict(zip(requests, runs, strict=True))


def regressions(
    trials: Experiments, build: Build, transplant: Transplant, corpus: Sequence[Repro]
) -> Regressions:
    changed = [place.file for place in transplant.functions]
    programs = {
        name: replace(request, timeout=_SECONDS)
        for name, request in _programs(build, changed, corpus, trials.request.device).items()
    }
    runs = _first_runs(trials, build, transplant, programs)
    passed = [run for run in runs.values() if not run or run.outcome == "pass"]
    # Every program meets a change that is no function.
    unmarked = transplant.acts_on_import or any(
        new and new.kind != "function"
        for p, _, new in transplant.pairs()
        if p in transplant.functions
    )
    reached = sum(unmarked or bool(run and run.seen and run.seen.reached) for run in passed)
    failed = {
        name: programs[name]
        for name, run in runs.items()
        if run and run.outcome in ("bug", "other")
    }
    stock = trials.run(build, [*failed.values()], _judge)
    suspects = {
        name: failed[name] for name, run in zip(failed, stock, strict=True) if run.outcome == "pass"
    }
    again = trials.patched(build, transplant, [*suspects.values()], _judge) if suspects else []
    broken = [
        f"{name} ({run.failure.summary()})"
        for name, run in zip(suspects, again, strict=True)
        if run.failure and run.outcome != "skip"
    ]
    return Regressions(len(passed) + len(suspects), reached + len(suspects), broken)
