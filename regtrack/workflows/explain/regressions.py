"""Does a patch break what worked? Run the corpus and the healthy programs that can reach it."""

import re
from collections.abc import Sequence
from dataclasses import replace

from regtrack.catalog.healthy import healthy_programs
from regtrack.model.build import Build
from regtrack.model.failures import Failure, Outcome
from regtrack.model.header import expected_outcome
from regtrack.model.judging import decide
from regtrack.model.repro import Repro
from regtrack.model.request import Instruments, Request
from regtrack.model.results.findings import Regressions
from regtrack.model.trial import Trial
from regtrack.transplant.transplant import Transplant
from regtrack.workflows.explain.experiments import Experiments

_SECONDS = 120


def _judge(trial: Trial) -> tuple[Outcome, Failure | None]:
    return decide(trial.failure, None)


def _programs(
    build: Build, files: Sequence[str], corpus: Sequence[Repro], device: str
) -> dict[str, Request]:
    """With the cheapest backend that runs the changed files."""
    if not (build.torch_folder / "_dynamo" / "eval_frame.py").exists():
        return {}  # none of them could pass
    lowering = any(re.match(r"torch/(_inductor|_decomp|_refs|_prims)", file) for file in files)
    backend = (
        "inductor"
        if lowering
        else "eager"
        if all(f.startswith("torch/_dynamo/") for f in files)
        else "aot_eager"
    )
    passing = [
        repro for repro in corpus if expected_outcome(repro.header, "cpu", build.version) == "pass"
    ]
    return healthy_programs(backend, device) | {
        repro.name: Request(repro, device) for repro in passing
    }


def regressions(
    trials: Experiments, build: Build, transplant: Transplant, corpus: Sequence[Repro]
) -> Regressions:
    changed = [place.file for place in transplant.functions]
    programs = _programs(build, changed, corpus, trials.request.device)
    requests = [replace(request, timeout=_SECONDS) for request in programs.values()]
    marks = Instruments(grafts=tuple(transplant.grafts(marked=True)))
    if transplant.acts_on_import:  # then every program meets the change
        runs = trials.patched(build, transplant, requests, _judge)
    else:
        runs = trials.run(
            build, [replace(request, instruments=marks) for request in requests], _judge
        )
    unmarked = transplant.acts_on_import or any(
        new and new.kind != "function"
        for p, _, new in transplant.pairs()
        if p in transplant.functions
    )
    reached = sum(
        run.outcome == "pass" and (unmarked or bool(run.seen and run.seen.reached)) for run in runs
    )
    failed = {
        name: request
        for name, request, run in zip(programs, requests, runs, strict=True)
        if run.outcome in ("bug", "other")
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
    return Regressions(
        sum(run.outcome == "pass" for run in runs) + len(suspects), reached + len(suspects), broken
    )
