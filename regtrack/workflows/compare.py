"""`regtrack compare`: what differs when one repro runs on two builds."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from regtrack.model.build import Build
from regtrack.model.judging import decide
from regtrack.model.machine import differing
from regtrack.model.observation import Observation
from regtrack.model.request import Instruments, Request
from regtrack.model.results.metrics import Comparison
from regtrack.model.signatures import Signature
from regtrack.support import scratch
from regtrack.support.errors import InputError
from regtrack.support.outputs import Outputs
from regtrack.trials.finder import Finder
from regtrack.trials.trials import Trials

_NUMBERED = re.compile(
    r"\b(buf|tmp|arg|primals_|tangents_|s|u|ks|x|in_ptr|out_ptr|in_out_ptr)(\d+)(?:_1)?\b"
)
_NOISE = (
    (r"(?m)^\s*(#(?!include|pragma|if|else|endif|define)|(from \S+ )?import ).*\n|^\s*\n", ""),
    (r"(?s)\n(def (get_args|benchmark_compiled_module)|if __name__ ==).*", "\n"),
    (r";  [\w =]+ = None", ""),
    (r"(?:/[\w.+@-]+){2,}", "PATH"),
    (r"0x[0-9a-f]+|\b\d{12,}\b", "ADDRESS"),
)


def normalised(text: str) -> str:
    """Less comments, imports and paths, and with generated names numbered as they first appear."""
    for pattern, replacement in _NOISE:
        text = re.sub(pattern, replacement, text)
    numbers: dict[str, dict[str, int]] = {}

    def renumber(found: re.Match[str]) -> str:
        known = numbers.setdefault(found[1], {})
        return f"{found[1]}{known.setdefault(found[2], len(known))}"

    return _NUMBERED.sub(renumber, text)


def _diff(texts: Sequence[list[str]], labels: Sequence[str]) -> str:
    old, new = (
        [
            line
            for n, text in enumerate(each)
            for line in (f"# number {n + 1}", *normalised(text).splitlines())
        ]
        for each in texts
    )
    return "\n".join(difflib.unified_diff(old, new, labels[0], labels[1], lineterm="", n=2))


def _keep_trace(
    trials: Trials, build: Build, request: Request, folder: Path, outputs: Outputs
) -> list[str]:
    """In a run of its own, since logging slows it. The script could have left anything there."""
    variant = replace(request.variant, env=request.variant.env | {"TORCH_TRACE": "regtrack-trace"})
    (trial,) = trials.try_out(build, [replace(request, variant=variant, keep=True, cold=True)])
    source, kept = Path(trial.details.kept, "work", "regtrack-trace"), []
    for number, log in enumerate(
        sorted(source.glob("*.log")) if trial.details.kept and not source.is_symlink() else ()
    ):
        if log.is_file() and not log.is_symlink():
            name = re.sub(r"[^\w.+-]", "_", f"{request.repro.name}-{build.label}-{number}.log")
            output = outputs.near(folder / name, "trace")
            output.write(log.read_text(errors="replace"))
            kept.append(str(output.path))
    if trial.details.kept:
        scratch.discard(Path(trial.details.kept))
    return kept


def _only(first: Sequence[str], second: Sequence[str]) -> list[str]:
    def plain(text: str) -> str:
        return re.sub(r"\d+", "N", text)

    return [*dict.fromkeys(text for text in first if plain(text) not in map(plain, second))]


def compare(
    trials: Trials,
    finder: Finder,
    names: Sequence[str],
    request: Request,
    signature: Signature | None,
    trace: Path | None,
    outputs: Outputs,
) -> Comparison:
    if not names or len(candidates := finder.many(names)) != 2:
        raise InputError("compare takes two different builds.", "Give --torch twice.")
    runs, costs, traces = [], [], []
    for candidate in candidates:
        with finder.provider.use(candidate) as build:
            finder.progress.say(f"Measuring {request.repro.name} on {build.label}")
            request = replace(request, device=trials.device_for(build, request))
            runs += trials.try_out(
                build, [replace(request, cold=True, instruments=Instruments(capture=True))]
            )
            costs += trials.try_out(
                build, [replace(request, measure=("compile-calls", "memory", "gpu-memory"))]
            )
            costs += trials.try_out(build, [replace(request, measure=("compile-time", "time"))])
            traces += _keep_trace(trials, build, request, trace, outputs) if trace else []
    labels = [trial.build.label for trial in runs]
    (first, why_first), (second, why_second) = (decide(trial.failure, signature) for trial in runs)
    old, new = (trial.measurements for trial in runs)
    was, now = (
        costs[2 * n].measurements.numbers()
        | costs[2 * n + 1].measurements.numbers()
        | runs[n].measurements.numbers()
        for n in (0, 1)
    )
    seen = [trial.observed or Observation() for trial in runs]
    breaks = [
        [
            f"{reason} ({count} times)" if count > 1 else reason
            for reason, count in each.break_reasons.items()
        ]
        for each in (old, new)
    ]
    return Comparison(
        repro=request.repro.name,
        device=request.device,
        torch=(labels[0], labels[1]),
        outcomes=(first, second),
        failures=(
            why_first.summary() if why_first else None,
            why_second.summary() if why_second else None,
        ),
        metrics={name: (was.get(name), now.get(name)) for name in was | now},
        new_graph_breaks=_only(breaks[1], breaks[0]),
        gone_graph_breaks=_only(breaks[0], breaks[1]),
        new_guards=_only(new.failed_guards, old.failed_guards),
        gone_guards=_only(old.failed_guards, new.failed_guards),
        packages=differing(*(trial.environment.versions for trial in runs)),
        graph_diff=_diff([each.graphs for each in seen], labels),
        code_diff=_diff([each.code for each in seen], labels),
        traces=traces,
    )
