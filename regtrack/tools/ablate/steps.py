"""An ablation: the lowest layer that fails, the place within it, and the settings that avoid it."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from regtrack.tools.ablate.ladder import NOT_APPLICABLE, Ladder
from regtrack.tools.ablate.layers import LayerSearch
from regtrack.tools.ablate.result import Ablation, Layer
from regtrack.tracker.evidence.coldness import has_other_code, may_skip_teardown
from regtrack.tracker.evidence.trials import DEFAULT_TIMEOUT
from regtrack.tracker.model import needs
from regtrack.tracker.model.judging import decide, signature_to_keep
from regtrack.tracker.model.observation import Location
from regtrack.tracker.model.request import Instruments, Override
from regtrack.tracker.model.trial import Trial, Use

_AS_WRITTEN = "as written"
_NO_CACHES = "torch._inductor.config.force_disable_caches = True"
CAPTURES = ("capture_scalar_outputs", "capture_dynamic_output_shape_ops")
_INDUCTOR_SETTINGS = {
    "fallback_random": True,
    "emulate_precision_casts": True,
    "pattern_matcher": False,
    "layout_optimization": False,
}
# The options of the script's own calls: the call, the keyword, its default, and values to try.
_OPTIONS: list[tuple[str, str, object, tuple[object, ...]]] = [
    ("compile", "dynamic", None, (False, True)),
    ("compile", "fullgraph", False, (False, True)),
    ("compile", "mode", "default", ("default", "max-autotune-no-cudagraphs")),
    ("export", "strict", None, (False, True)),
]
# What torch's own CompilerBisector can turn off, by backend.
_SUBSYSTEMS = {
    "inductor": (
        "pre_grad_passes",
        "joint_graph_passes",
        "post_grad_passes",
        "cudagraphs",
        "lowerings",
    ),
    "aot_eager_decomp_partition": ("decomposition",),
}


def _as_written(ladder: Ladder) -> Trial:
    """The trial that shows the bug, if any does."""
    experimenter = ladder.experimenter
    request = ladder.request_with(Override())
    (warm,) = ladder.run([request])
    # Other code may start processes, and only those of a new process are reached.
    needs_cold = has_other_code(request) or experimenter.outcome(warm) != "bug"
    again = replace(request, cold=request.cold or needs_cold)
    second, third = ladder.run([again, request])
    if len(second.details.uses) > len(warm.details.uses):
        ladder.request = replace(ladder.request, cold=True)
    else:
        ladder.hasty = may_skip_teardown(warm)
    trial = experimenter.baseline(ladder.request_with(Override()), [second, warm, third]).trial
    ladder.record_trial(_AS_WRITTEN, trial)
    return trial


def _option_rungs(uses: Sequence[Use], layer: Layer | None) -> dict[str, Override | str]:
    ways: dict[str, Override | str] = {}
    for api, keyword, default, values in _OPTIONS:
        given = [use.get(keyword) for use in uses if use["api"] == api]
        in_use = {default if value is None else value for value in given}
        for value in values:
            if in_use == {value}:
                continue
            name = f"{keyword}={value!r}".replace("'", '"')
            if not in_use:
                ways[name] = f"the script does not call torch.{api}"
            elif keyword == "mode" and layer != "inductor":
                ways[name] = "it fails below Inductor"
            elif api == "compile":
                ways[name] = Override(compile={keyword: value})
            else:
                ways[name] = Override(export={keyword: value})
    return ways


def _setting_rungs(uses: Sequence[Use], layer: Layer | None) -> dict[str, Override | str]:
    ways = _option_rungs(uses, layer)
    compiles = any(use["api"] == "compile" for use in uses)
    for name in CAPTURES:
        for value in (False, True):
            override = Override(config={f"_dynamo.config.{name}": value})
            way = override if compiles else "the script does not call torch.compile"
            ways[f"torch._dynamo.config.{name} = {value}"] = way
    if layer == "inductor":
        for name, value in _INDUCTOR_SETTINGS.items():
            path = f"_inductor.config.{name}"
            ways[f"torch.{path} = {value}"] = Override(config={path: value})
    return ways


def _keeping(backend: str, subsystem: str, count: int) -> Override:
    """Only the first so many uses of a subsystem stay on."""
    return Override(compile={"backend": backend}, subsystem=(backend, subsystem, count))


def _uses_of_subsystem(trial: Trial) -> list[str]:
    return (trial.observed.subsystem or []) if trial.observed else []


def _first_bad_use(ladder: Ladder, backend: str, subsystem: str, names: list[str]) -> str | None:
    """Bisect how many uses stay on. `names` are those that were asked for with none on."""
    experimenter = ladder.experimenter
    good = 0
    bad = 4 * len(names)  # one that is on may lead to more
    while bad - good > 1:
        if not experimenter.budget.allows_more():
            return None
        middle = min((good + bad) // 2, max(len(names), good + 1))
        request = ladder.request_with(_keeping(backend, subsystem, middle))
        trial = experimenter.glance(request, *ladder.run([request]))
        if experimenter.outcome(trial) == "pass":
            good = middle
            names = _uses_of_subsystem(trial)
        elif experimenter.outcome(trial) == "bug":
            bad = middle
        else:
            return None
    return names[good] if good < len(names) else None


def _subsystem(ladder: Ladder, backend: str) -> tuple[str | None, str | None]:
    """The first that cures it when off, and the use of it that brings the bug back."""
    names = [
        n
        for n in _SUBSYSTEMS.get(backend, ())
        if n != "cudagraphs" or ladder.request.device == "cuda"
    ]
    ways = {f"without {name}": _keeping(backend, name, 0) for name in names}
    if backend == "inductor":
        ways[_NO_CACHES] = Override(config={"_inductor.config.force_disable_caches": True})
    ran = ladder.climb(ways)
    if _NO_CACHES in ran and ladder.rungs[_NO_CACHES].outcome == "pass":
        return "the compile cache", None
    curing = []
    for name in names:
        rung = f"without {name}"
        seen = ran[rung].observed if rung in ran else None
        if seen and seen.subsystem is None:
            ladder.record(rung, NOT_APPLICABLE, "this build has no CompilerBisector")
        elif seen and not seen.subsystem:
            ladder.record(rung, NOT_APPLICABLE, "it is never used")
        elif ladder.rungs[rung].outcome == "pass":
            curing.append(name)
    if not curing:
        return None, None
    uses = _uses_of_subsystem(ran[f"without {curing[0]}"])
    return curing[0], _first_bad_use(ladder, backend, curing[0], uses)


def _locate(ladder: Ladder, backend: str) -> Location | None:
    """Where a wrong value first shows. Inductor is to draw as eager does."""
    experimenter = ladder.experimenter
    config = {"_inductor.config.fallback_random": True}
    override = Override(compile={"backend": backend}, config=config)
    asked = Instruments(override=override, locate=True, seed=ladder.seed)
    request = replace(ladder.request.without_oracles(), instruments=asked)
    if experimenter.budget.left < DEFAULT_TIMEOUT:
        request = replace(request, timeout=experimenter.budget.left + 1)
    ladder.progress.say("Looking for the first operator whose value differs from eager's")
    (trial,) = ladder.run([request])
    return trial.details.location


def _on_other_device(ladder: Ladder) -> str | None:
    """The outcome there, which tells whether the bug belongs to one device."""
    experimenter = ladder.experimenter
    trials = experimenter.trials
    request = ladder.request
    other = "cpu" if request.device != "cpu" else "cuda"
    name = f"on {other}"
    gpus = trials.gpus(experimenter.build) if trials.has_gpu else 0
    if lacking := needs.unmet(experimenter.build, request.repro, other, gpus):
        ladder.record(name, NOT_APPLICABLE, f"it {lacking}")
    elif experimenter.budget.allows_more():
        (trial,) = trials.try_out(experimenter.build, [replace(request, device=other)])
        if trial.device == other:
            ladder.record_trial(name, trial)
            return ladder.rungs[name].outcome
        ladder.record(name, NOT_APPLICABLE, f"the script stays on {trial.device}")
    return None


def ablate(ladder: Ladder, *, settings: bool) -> Ablation:
    """The most telling steps come first, in case the budget runs out.

    Without `settings` it leaves out the rungs that only look for a workaround.
    """
    experimenter = ladder.experimenter
    request = ladder.request
    ladder.progress.say(f"Ablating {request.repro.name} on {experimenter.build.label}")
    result = Ablation(
        repro=request.repro.name,
        torch=experimenter.build.label,
        device=request.device,
        signature=str(experimenter.signature) if experimenter.signature else None,
        layer=None,
        rungs=[],
    )
    trial = _as_written(ladder)
    outcome, failure = decide(trial.failure, experimenter.signature)
    if outcome != "bug" or failure is None:
        note = f"It is {outcome} on this build as it is written, so there is nothing to ablate."
        return msgspec.structs.replace(result, rungs=list(ladder.rungs.values()), notes=[note])
    experimenter.signature = signature_to_keep(failure, experimenter.signature)
    ladder.seed = trial.details.seed
    result.seed = trial.details.seed
    lowest = LayerSearch(ladder, trial).lowest()
    result.layer = lowest.layer
    result.backend = lowest.backend or None
    result.notes = lowest.notes
    result.passing_rungs = [rung.name for rung in ladder.rungs.values() if rung.outcome == "pass"]
    below_dynamo = lowest.backend and lowest.layer != "dynamo"
    if below_dynamo and failure.is_check and experimenter.budget.allows_more():
        result.location = _locate(ladder, lowest.backend)
    result.subsystem, result.step = _subsystem(ladder, lowest.backend)
    ways = _setting_rungs(trial.details.uses, result.layer) if settings else {}
    ladder.climb(ways)
    result.on_other_device = _on_other_device(ladder)
    result.rungs = list(ladder.rungs.values())
    passing = [rung.name for rung in result.rungs if rung.outcome == "pass"]
    result.workarounds = [name for name in passing if name in (*ways, _NO_CACHES)]
    result.flaky = experimenter.is_flaky
    result.passes = experimenter.passes_needed
    if result.flaky:
        result.notes.append(
            f"The bug is flaky, so a setting counts as passing after {result.passes} passes."
        )
    if result.layer and experimenter.budget.ending != "done":
        result.notes.append("The budget ran out before all settings were tried.")
    return result
