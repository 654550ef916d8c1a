"""`regtrack compare`: what differs when one repro runs on two builds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from regtrack.support import scratch
from regtrack.support.budget import Budget
from regtrack.support.errors import InputError
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.compare.options import CompareOptions
from regtrack.tracker.compare.result import Comparison
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.generated import code_diff
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.machine import differing
from regtrack.tracker.model.measurements import ON_REQUEST, metric_named
from regtrack.tracker.model.observation import Observation
from regtrack.tracker.model.options import words
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Instruments, Request
from regtrack.tracker.model.trial import Trial

# Each group takes one more trial a build. Counting calls would spoil the timings.
_COSTS = (("compile-calls", "memory", "gpu-memory"), ("compile-time", "time"))
_TRACE_FOLDER = "regtrack-trace"


def _only_in(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """The texts of the first that the second lacks, whatever numbers they hold."""

    def without_numbers(text: str) -> str:
        return re.sub(r"\d+", "N", text)

    others = set(map(without_numbers, second))
    return list(dict.fromkeys(text for text in first if without_numbers(text) not in others))


def _graph_breaks(trial: Trial) -> list[str]:
    reasons = trial.measurements.break_reasons.items()
    return [f"{reason} ({count} times)" if count > 1 else reason for reason, count in reasons]


def compare(
    bench: Bench, repro: Repro, names: Sequence[str], options: CompareOptions
) -> Comparison:
    """Measure a repro on two builds, and set the results side by side."""
    budget = Budget(options["budget"])
    request, signature = bench.requests.subject(repro, options, names)
    wanted = [metric_named(name) for name in words(options["metrics"])]
    candidates = bench.finder.many(names) if names else []
    if len(candidates) != 2:
        raise InputError("compare takes two different builds.", "Give --torch twice.")
    with bench.provider.use(candidates[0]) as first, bench.provider.use(candidates[1]) as second:
        builds = first, second
        request = replace(request, device=bench.trials.device_for(first, request))
        bench.progress.say(f"Running {repro.name} on {first.label} and {second.label}")
        captured = replace(request, cold=True, instruments=Instruments(capture=True))
        old, new = bench.trials.try_across([(build, captured) for build in builds])
        was, now = _costs(bench, builds, request, wanted or ON_REQUEST, budget)
        traces = []
        if trace := options["trace"]:
            for build in builds:
                traces += _keep_trace(bench, build, request, Path(trace))
    was |= old.measurements.numbers()
    now |= new.measurements.numbers()
    labels = old.build.label, new.build.label
    old_outcome, old_failure = decide(old.failure, signature)
    new_outcome, new_failure = decide(new.failure, signature)
    old_seen = old.observed or Observation()
    new_seen = new.observed or Observation()
    return Comparison(
        repro=repro.name,
        device=request.device,
        torch=labels,
        outcomes=(old_outcome, new_outcome),
        failures=(
            old_failure.summary() if old_failure else None,
            new_failure.summary() if new_failure else None,
        ),
        metrics={name: (was.get(name), now.get(name)) for name in wanted or was | now},
        new_graph_breaks=_only_in(_graph_breaks(new), _graph_breaks(old)),
        gone_graph_breaks=_only_in(_graph_breaks(old), _graph_breaks(new)),
        new_guards=_only_in(new.measurements.failed_guards, old.measurements.failed_guards),
        gone_guards=_only_in(old.measurements.failed_guards, new.measurements.failed_guards),
        packages=differing(old.environment, new.environment, request.device),
        graph_diff=code_diff(old_seen.graphs, new_seen.graphs, labels),
        code_diff=code_diff(old_seen.code, new_seen.code, labels),
        traces=traces,
        ended=budget.ending,
    )


def _costs(
    bench: Bench, builds: Sequence[Build], request: Request, wanted: Sequence[str], budget: Budget
) -> list[dict[str, float]]:
    """For each build, the metrics that need trials of their own."""
    numbers: list[dict[str, float]] = [{} for _ in builds]
    for group in _COSTS:
        metrics = tuple(name for name in group if name in wanted)
        for build, found in zip(builds, numbers, strict=True):
            if metrics and budget.allows_more():
                bench.progress.say(f"Measuring {', '.join(metrics)} on {build.label}")
                (trial,) = bench.trials.try_out(build, [replace(request, measure=metrics)])
                found |= trial.measurements.numbers()
    return numbers


def _keep_trace(bench: Bench, build: Build, request: Request, folder: Path) -> list[str]:
    """In a trial of its own, since logging slows it. The script may have left links there."""
    variant = replace(request.variant, env=request.variant.env | {"TORCH_TRACE": _TRACE_FOLDER})
    traced = replace(request, variant=variant, keep=True, cold=True)
    (trial,) = bench.trials.try_out(build, [traced])
    if not trial.details.kept:
        return []
    source = Path(trial.details.kept, "work", _TRACE_FOLDER)
    logs = [] if source.is_symlink() else sorted(source.glob("*.log"))
    files = []
    for number, log in enumerate(logs):
        if log.is_file() and not log.is_symlink():
            name = re.sub(r"[^\w.+-]", "_", f"{request.repro.name}-{build.label}-{number}.log")
            output = bench.outputs.near(folder / name, "trace")
            output.write(log.read_text(errors="replace"))
            files.append(str(output.path))
    scratch.discard(Path(trial.details.kept))
    return files
