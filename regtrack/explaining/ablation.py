"""`regtrack ablate`: the lowest layer that fails, and the settings under which it does not."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from regtrack.model import needs
from regtrack.model.build import Build
from regtrack.model.judging import decide, signature_to_keep
from regtrack.model.request import Instruments, Override, Request
from regtrack.model.results.findings import Ablation, Layer, Rung
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.support.progress import Progress
from regtrack.trials.trials import Trials

_NOT_APPLICABLE = "not applicable"
_NO_COMPILE = "no compile"
_EXPORT_ALONE = "export alone"
_BACKENDS: dict[str, Layer] = {
    "eager": "dynamo",
    "aot_eager": "aot_autograd",
    "aot_eager_decomp_partition": "aot_autograd",
    "inductor": "inductor",
}
_NO_CACHES = "torch._inductor.config.force_disable_caches = True"
_CAPTURES = ("capture_scalar_outputs", "capture_dynamic_output_shape_ops")
_INDUCTOR = {
    "fallback_random": True,
    "emulate_precision_casts": True,
    "pattern_matcher": False,
    "layout_optimization": False,
    "force_disable_caches": True,
}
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
_TRACES_ITSELF = re.compile(
    r"make_fx|standalone_compile|compile_fx|aot_(function|module|export)|FakeTensorMode|symbolic_trace|jit\.|_dynamo\.export|fx_passes"
)
Ways = dict[str, Override | str]  # by the rung's name: what it changes, or why it does not apply


@dataclass
class _Ladder:
    trials: Trials
    progress: Progress
    build: Build
    request: Request
    signature: Signature | None
    rungs: dict[str, Rung] = field(default_factory=dict)

    def run(self, overrides: list[Override]) -> list[Trial]:
        requests = []
        for override in overrides:
            request = replace(self.request, instruments=Instruments(override=override))
            if override.off:  # then there is nothing to compare with eager, or to count
                oracles = tuple(name for name in request.oracles if name != "eager")
                header = msgspec.structs.replace(request.repro.header, oracle=oracles, limits={})
                request = replace(
                    request,
                    repro=replace(request.repro, header=header),
                    variant=replace(request.variant, oracles=()),
                )
            requests.append(request)
        return self.trials.try_out(self.build, requests)

    def outcome(self, trial: Trial) -> str:
        return decide(trial.failure, self.signature)[0]

    def climb(self, ways: Ways) -> dict[str, Trial]:
        overrides = {name: way for name, way in ways.items() if isinstance(way, Override)}
        ran = dict(zip(overrides, self.run([*overrides.values()]), strict=True))
        for name, way in ways.items():
            outcome, why = (
                decide(ran[name].failure, self.signature)
                if name in ran
                else (_NOT_APPLICABLE, None)
            )
            detail = why.summary() if why else way if isinstance(way, str) else ""
            if outcome == "other" and re.search(
                r"config\S* does not exist|Invalid backend|config' has no attr", detail
            ):
                outcome = _NOT_APPLICABLE
                detail = "this build has no such setting"
            self.rungs[name] = Rung(name, outcome, detail)
            self.progress.say(f"  {name:<48} {outcome}")
        return ran

    def try_other_device(self) -> None:
        """Whether the bug belongs to one device."""
        other = "cpu" if self.request.device != "cpu" else "cuda"
        gpus = self.trials.gpus(self.build) if self.trials.has_gpu else 0
        name = f"on {other}"
        if lacking := needs.unmet(self.build, self.request.repro, other, gpus):
            self.rungs[name] = Rung(name, _NOT_APPLICABLE, f"it {lacking}")
            return
        (trial,) = self.trials.try_out(self.build, [replace(self.request, device=other)])
        outcome, why = decide(trial.failure, self.signature)
        if trial.device != other:
            self.rungs[name] = Rung(name, _NOT_APPLICABLE, f"the script stays on {trial.device}")
        else:
            self.rungs[name] = Rung(name, outcome, why.summary() if why else "")

    def bisect_subsystem(self, backend: str) -> tuple[str, str | None] | None:
        """The first that cures it when off, and the use of it that brings the bug back."""

        def keeping(name: str, count: int) -> Override:
            return Override(compile={"backend": backend}, subsystem=(backend, name, count))

        def uses(trial: Trial) -> list[str]:
            return (trial.observed.subsystem or []) if trial.observed else []

        for name in _SUBSYSTEMS[backend]:
            rung = f"without {name}"
            if name == "cudagraphs" and self.request.device != "cuda":
                continue
            (trial,) = self.climb({rung: keeping(name, 0)}).values()
            if trial.observed and not uses(trial):
                absent = (
                    "this build has no CompilerBisector"
                    if trial.observed.subsystem is None
                    else "it is never used"
                )
                self.rungs[rung] = Rung(rung, _NOT_APPLICABLE, absent)
            if self.rungs[rung].outcome != "pass":
                continue
            good = 0
            bad = 4 * len(uses(trial))
            names = uses(trial)
            while bad - good > 1:
                (trial,) = self.run(
                    [keeping(name, middle := min((good + bad) // 2, max(len(names), good + 1)))]
                )
                if self.outcome(trial) == "pass":
                    good = middle
                    names = uses(trial)
                elif self.outcome(trial) == "bug":
                    bad = middle
                else:
                    return name, None
            return name, names[good] if good < len(names) else None
        return None


def _layers(apis: set[str], traces: bool) -> Ways:
    unused = "the script does not call torch.compile"
    ways: Ways = {
        _NO_COMPILE: "it traces or compiles by other means" if traces else Override(off=True)
    }
    if "export" in apis and apis != {"export"}:
        ways[_EXPORT_ALONE] = Override(compile={"disable": True}, no_aoti=True)
    return ways | {
        f'backend="{name}"': Override(compile={"backend": name}) if "compile" in apis else unused
        for name in _BACKENDS
    }


def _settings(uses: list[dict[str, Any]], layer: Layer | None) -> Ways:
    def changed(
        api: str, key: str, values: tuple[object, ...], usual: object
    ) -> Iterator[tuple[str, Override | str]]:
        have = {
            use.get(key, usual) or usual if key == "mode" else use.get(key, usual)
            for use in uses
            if use["api"] == api
        }
        for value in (value for value in values if have != {value}):
            override = (
                Override(compile={key: value})
                if api == "compile"
                else Override(export={key: value})
            )
            why = (
                f"the script does not call torch.{api}"
                if not have
                else "it fails below Inductor" * (key == "mode" and layer != "inductor")
            )
            yield f"{key}={value!r}".replace("'", '"'), why or override

    ways = dict(changed("compile", "dynamic", (False, True), None))
    ways |= changed("compile", "fullgraph", (False, True), False)
    ways |= changed("compile", "mode", ("default", "max-autotune-no-cudagraphs"), "default")
    ways |= changed("export", "strict", (False, True), None)
    compiles = any(use["api"] == "compile" for use in uses)
    flags: list[tuple[str, object]] = [
        (f"_dynamo.config.{name}", value) for name in _CAPTURES for value in (False, True)
    ]
    flags += [
        (f"_inductor.config.{name}", value)
        for name, value in _INDUCTOR.items()
        if layer == "inductor"
    ]
    for path, value in flags:
        applies = compiles or "_inductor" in path
        ways[f"torch.{path} = {value}"] = (
            Override(config={path: value}) if applies else "the script does not call torch.compile"
        )
    return ways


def _lowest(
    rungs: Mapping[str, Rung], apis: set[str], eager_failure: Trial | None
) -> tuple[Layer | None, str]:
    """The layer, and the backend at which it shows."""
    failing = {name for name, rung in rungs.items() if rung.outcome == "bug"}
    if _NO_COMPILE in failing:
        chain = eager_failure.failure.chain if eager_failure and eager_failure.failure else ()
        # Some operators, such as torch.cond, use Dynamo even in eager.
        return "dynamo" if any(
            "/_dynamo/" in f for link in chain for f, _, _ in link.frames
        ) else "eager", ""
    if _EXPORT_ALONE in failing or apis == {"export"}:
        return "export", ""
    for backend, layer in _BACKENDS.items():
        if f'backend="{backend}"' in failing:
            return layer, backend
    passes_alone = _EXPORT_ALONE in rungs and rungs[_EXPORT_ALONE].outcome == "pass"
    return "inductor" if "aoti" in apis and passes_alone else None, ""


def _uses(trial: Trial, source: str) -> list[dict[str, Any]]:
    """A crash leaves no observation, and then the source must do."""
    if trial.observed:
        return trial.observed.uses
    apis = {
        "compile": r"torch\.compile\b|\.compile\(",
        "export": r"\bexport\(",
        "aoti": r"aoti_compile",
    }
    return [
        {"api": api, "dynamic": "?", "fullgraph": "?"}
        for api, words in apis.items()
        if re.search(words, source)
    ]


def ablate(
    trials: Trials, progress: Progress, build: Build, request: Request, signature: Signature | None
) -> Ablation:
    request, repro = replace(request, device=trials.device_for(build, request)), request.repro
    ladder = _Ladder(trials, progress, build, request, signature)
    progress.say(f"Ablating {repro.name} on {build.label}")
    (first,) = ladder.climb({"as written": Override()}).values()
    result = Ablation(
        repro=repro.name,
        torch=build.label,
        device=request.device,
        signature=str(signature or "") or None,
        layer=None,
        rungs=[*ladder.rungs.values()],
    )
    outcome, why = decide(first.failure, signature)
    if outcome != "bug" or why is None:
        result.notes.append(
            f"It is {outcome} on this build as it is written, so there is nothing to ablate."
        )
        return result
    ladder.signature = signature_to_keep(why, signature)
    uses = _uses(first, repro.source)
    apis = {use["api"] for use in uses}
    ran = ladder.climb(_layers(apis, bool(_TRACES_ITSELF.search(repro.source))))
    result.layer, backend = _lowest(ladder.rungs, apis, ran.get(_NO_COMPILE))
    below = [*itertools.takewhile(lambda rung: rung.outcome != "bug", [*ladder.rungs.values()][1:])]
    if unsure := [rung.name for rung in below if rung.outcome in ("other", "skip")]:
        result.notes.append(
            f"No evidence from {' and '.join(unsure)}, so a lower layer is not ruled out."
        )
    if result.layer is None:
        result.notes.append(
            "No rung shows the bug: the script compiles by other means,"
            " or with a backend of its own."
        )
    settings = _settings(uses, result.layer)
    ladder.climb(settings)
    backends = [
        rung.name for rung in below if rung.name.startswith("backend") and rung.outcome == "pass"
    ]
    result.workarounds = [
        name for name in settings if ladder.rungs[name].outcome == "pass"
    ] + backends[-1:] * bool(backend)
    if _NO_CACHES in result.workarounds:
        result.subsystem = "the compile cache"
    elif backend in _SUBSYSTEMS:
        result.subsystem, result.step = ladder.bisect_subsystem(backend) or (None, None)
    ladder.try_other_device()
    result.rungs = [*ladder.rungs.values()]
    return result
