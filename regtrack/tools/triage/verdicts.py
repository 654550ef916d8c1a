"""What the answers of a triage amount to: its labels and its gaps."""

import re
from collections.abc import Iterator, Mapping

from regtrack.tools.triage.result import Answers
from regtrack.tracker.comments.claims import regression
from regtrack.tracker.evidence.standing import Standing
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.failures import tells_of_wrong_value
from regtrack.tracker.model.repro import Repro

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
    "module: crash": r"killed by SIG|illegal memory access|device-side assert",
    "module: fakeTensor": r"torch/_subclasses/fake_",
    "module: decompositions": r"torch/(_decomp|_refs)/",
    "module: higher order operators": r"torch\.cond\b|while_loop|_higher_order_ops",
    "module: dtensor": r"DTensor|distributed[./]tensor",
    "module: aotinductor": r"aoti_",
}


def _is_cpus_alone(answers: Answers, text: str) -> bool:
    """Whether Inductor's bug is shown to need the CPU. That no GPU was at hand shows nothing."""
    ablation = answers.ablation
    if not ablation or (ablation.layer, ablation.device) != ("inductor", "cpu"):
        return False
    if ablation.on_other_device in ("pass", "bug"):
        return ablation.on_other_device == "pass"
    return bool(_CPU_BACKEND.search(text))


def labels(repro: Repro, answers: Answers, standing: Standing) -> list[str]:
    layer = answers.ablation and answers.ablation.layer
    found = answers.bisection
    failures = [e.failure for e in found.evidence if e.outcome == "bug"] if found else []
    explained = answers.explanation
    files = [each.file for each in explained.functions] if explained and explained.diff else []
    source = answers.reduction.source if answers.reduction else repro.source
    text = " ".join([source, *failures, *files])
    named = [*_LAYERS.get(layer or "", [])]
    named += [label for label, words in _LABELS.items() if re.search(words, text)]
    if any(map(tells_of_wrong_value, failures)):
        named.append("module: correctness (silent)")
    if regression(standing):
        named.append("module: regression")
    if _is_cpus_alone(answers, " ".join([*failures, *files])):
        named.append("oncall: cpu inductor")
    if _FOR_REVIEW.intersection(named):
        named.append("triage review")
    return named


def gaps(repro: Repro, answers: Answers, outcomes: Mapping[str, str]) -> Iterator[str]:
    """What the comment lists under "Not tested"."""
    device = Device(answers.device)
    if device is Device.CUDA_SIM:
        yield f"{device.not_tested} To confirm it: regtrack run {repro.path.name} --device cuda"
    else:
        yield device.not_tested
    yield from repro.header.warnings
    reported = repro.header.reported.torch if repro.header.reported else ""
    if reported and not any(build.startswith(reported) for build in outcomes):
        yield f"The reported version, {reported}."
    if repro.header.reported and repro.header.reported.scripts > 1 and "bug" in outcomes.values():
        yield "The report's other scripts, which may be other bugs."
    if found := answers.bisection:
        yield f"Builds older than {found.start}."
        yield from found.notes
    if repro.checks_nothing and "bug" not in outcomes.values():
        yield "The script checks nothing, so its passes show only that it ran."
    for step in (answers.reduction, answers.ablation, answers.workarounds):
        if step:
            yield from step.notes
