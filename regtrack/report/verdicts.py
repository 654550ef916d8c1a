"""What the answers of a triage amount to: its verdict, its labels and its gaps."""

import re
from collections.abc import Iterator

from regtrack.model.devices import Device
from regtrack.model.names import order
from regtrack.model.repro import Repro
from regtrack.model.results.triage import Answers

# The labels follow PyTorch's rubric for triaging the compiler's issues.
_LAYERS = {
    "dynamo": ["module: dynamo"],
    "export": ["oncall: export"],
    "aot_autograd": ["module: aotdispatch", "module: pt2-dispatcher"],
    "inductor": ["module: inductor"],
}
_CPU_BACKEND = re.compile(r"CppCompileError|_inductor/(codegen/cpp|cpu_vec_isa)|(?i:mkldnn)")
# An outsider never sets `high priority`. These go to the on-call's review instead.
_FOR_REVIEW = {"module: correctness (silent)", "module: crash", "module: regression"}
_LABELS = {
    "module: dynamic shapes": r"(?i)unbacked|data.?dependent|\b(zuf|u)(\d|\\d)|dynamic=True"
    r"|mark_dynamic"
    r"|symbolic_shapes",
    "module: correctness (silent)": r"EagerMismatch|are not (close|equal)",
    "module: crash": r"killed by SIG|illegal memory access|device-side assert",
    "module: fakeTensor": r"torch/_subclasses/fake_",
    "module: decompositions": r"torch/(_decomp|_refs)/",
    "module: higher order operators": r"torch\.cond\b|while_loop|_higher_order_ops",
    "module: dtensor": r"DTensor|distributed[./]tensor",
    "module: aotinductor": r"aoti_",
}


def outcomes(answers: Answers) -> dict[str, str]:
    """By build, oldest first."""
    found = {result.torch: result.outcome for result in answers.results}
    found |= {each.torch: each.outcome for each in answers.evidence}
    return dict(sorted(found.items(), key=lambda item: order(item[0])))


def _device(answers: Answers) -> str:
    if answers.bisection:
        return answers.bisection.device
    return answers.results[0].device if answers.results else "cpu"


def verdict(repro: Repro, answers: Answers) -> str:
    ended = outcomes(answers)
    found = answers.bisection
    device = _device(answers)
    failing = [build for build, outcome in ended.items() if outcome == "bug"]
    if not failing:
        if "pass" not in ended.values():
            return "No verdict: the script ran to a pass or to the reported bug on no build."
        reported = repro.header.reported and repro.header.reported.device
        elsewhere = ""
        if reported not in (None, device):
            elsewhere = f" It was reported on {reported}, which this says nothing about."
        return f"Not reproduced on {device}, which does not show that it is fixed.{elsewhere}"
    results = answers.run.results if answers.run else []
    of_values = repro.header.symptom == "wrong-value" or any(r.wrong_value for r in results)
    seen = f"Reproduced on {device}"
    if device == Device.CUDA_SIM and (of_values or not repro.header.signature):
        seen = f"Seen only in simulation, on {device}"
    newest = [*ended][-1]
    last = found.transitions[-1] if found and found.transitions else None
    span = last and (
        f"after {last.before}, by {last.after}"
        if last.untested
        else f"from {last.before} to {last.after}"
    )
    if ended[newest] == "bug":
        regressed = f" It regressed {span}." if last and last.kind == "regressed" else ""
        return f"{seen}, and still failing on {newest}.{regressed}"
    if ended[newest] == "pass" and last and last.kind == "fixed" and last.confirmed:
        return f"{seen} with {last.before}, and fixed {span}. It passes on {newest}."
    return (
        f"{seen} with {failing[-1]}. On {newest} it is {ended[newest]}, but no fix was confirmed."
    )


def _is_cpus_alone(answers: Answers, text: str) -> bool:
    """Whether Inductor's bug is shown to need the CPU. That no GPU was at hand shows nothing."""
    ablation = answers.ablation
    if not ablation or (ablation.layer, ablation.device) != ("inductor", "cpu"):
        return False
    on_cuda = {rung.outcome for rung in ablation.rungs if rung.name == "on cuda"}
    return "pass" in on_cuda or ("bug" not in on_cuda and bool(_CPU_BACKEND.search(text)))


def labels(repro: Repro, answers: Answers) -> list[str]:
    layer = answers.ablation and answers.ablation.layer
    found = answers.bisection
    failures = [e.failure for e in found.evidence if e.outcome == "bug"] if found else []
    files = (
        [f.file for f in answers.explanation.functions]
        if answers.explanation and answers.explanation.diff
        else []
    )
    text = " ".join(
        [answers.reduction.source if answers.reduction else repro.source, *failures, *files]
    )
    regressed = found and found.transitions and found.transitions[-1].kind == "regressed"
    named = [*_LAYERS.get(layer or "", [])]
    named += [label for label, words in _LABELS.items() if re.search(words, text)]
    if regressed:
        named.append("module: regression")
    if _is_cpus_alone(answers, " ".join([*failures, *files])):
        named.append("oncall: cpu inductor")
    if _FOR_REVIEW.intersection(named):
        named.append("triage review")
    return named


def gaps(repro: Repro, answers: Answers) -> Iterator[str]:
    """What the comment lists under "Not tested"."""
    device = Device(_device(answers))
    if device is Device.CUDA_SIM:
        yield f"{device.not_tested} To confirm it: regtrack run {repro.path.name} --device cuda"
    else:
        yield device.not_tested
    yield from repro.header.warnings
    reported = repro.header.reported.torch if repro.header.reported else ""
    if reported and not any(build.startswith(reported) for build in outcomes(answers)):
        yield f"The reported version, {reported}."
    if found := answers.bisection:
        yield f"Builds older than {found.start}."
        yield from found.notes
    if repro.checks_nothing and "bug" not in outcomes(answers).values():
        yield "The script checks nothing, so its passes show only that it ran."
    for step in (answers.reduction, answers.ablation, answers.workarounds):
        if step:
            yield from step.notes
