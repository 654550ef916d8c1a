"""`regtrack doctor --gpu`: prove the GPU path by real trials, with no network."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import msgspec

from regtrack.support import resources
from regtrack.support.errors import RegtrackError, ToolError
from regtrack.support.progress import Progress
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.builds.interpreter import active_interpreter
from regtrack.tracker.catalog.fixset import select_fixes
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.doctor.doctor import Finding
from regtrack.tracker.doctor.result import Check, Checks
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.execution.local import sandbox
from regtrack.tracker.model.build import Build, Candidate
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.judging import decide
from regtrack.tracker.model.request import Instruments, Override, Request, Variant
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

_SECONDS = 150
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_ASSERTED = Signature("", "device-side assert|out of bounds")


class GpuChecks:
    """Real trials of `repros/checks/gpu.py` and of the corpus, one method for each check."""

    def __init__(self, trials: Trials, build: Build, corpus: Catalog, device: str = "cuda") -> None:
        self._trials = trials
        self._build = build
        self._corpus = corpus
        self._device = device
        self._script = load_repro(resources.REPROS / "checks" / "gpu.py")

    def _request(self, name: str, variant: Variant | None = None, *, cold: bool = False) -> Request:
        variant = replace(variant or Variant(), args=(name,))
        return Request(self._script, self._device, variant, cold, timeout=_SECONDS)

    def _run(self, *requests: Request) -> list[Trial]:
        return self._trials.try_out(self._build, requests)

    def _passed(self, trials: Sequence[Trial], detail: str = "") -> Finding:
        for trial in trials:
            if why := decide(trial.failure, None)[1]:
                return "problem", why.summary()
            if trial.device != self._device:
                return "problem", f"it ran on {trial.device}"
        return (
            "ok",
            detail
            or f"{trials[0].mode} on {trials[0].details.device_name}, {trials[0].duration:.1f} s",
        )

    def healthy(self, name: str, variant: Variant | None = None) -> Finding:
        return self._passed(self._run(self._request(name, variant)))

    def with_oracle(self, name: str) -> Finding:
        """A `skip` is a problem too, since the oracle is to judge these."""
        return self.healthy(name, Variant(oracles=("eager",)))

    def cudagraphs(self) -> Finding:
        off = Instruments(override=Override(subsystem=("inductor", "cudagraphs", 0)))
        request = self._request("cudagraphs")
        trials = self._run(request, replace(request, instruments=off))
        if not trials[1].failure and not (trials[1].observed and trials[1].observed.subsystem):
            return "problem", "torch did not ask whether to use them"
        return self._passed(trials, "it passes with them and without")

    def warm_against_cold(self) -> Finding:
        warm, cold = self._run(self._request("inductor"), self._request("inductor", cold=True))
        state, detail = self._passed(
            [warm, cold], f"both pass, in {warm.duration:.1f} s and {cold.duration:.1f} s"
        )
        if state == "ok" and warm.mode != "warm":
            return "note", f"it could not run warm: {warm.details.why_cold}"
        return state, detail

    def lease(self) -> Finding:
        count = min(max(self._trials.gpus(self._build), 1), 8) + 2
        trials = self._run(*[self._request("lease")] * count)
        timed = [trial for trial in trials if trial.measurements.own and self._device == "cuda"]
        for a, b in combinations(timed, 2):
            shared = a.details.env.get(_VISIBLE) == b.details.env.get(_VISIBLE)
            times = a.measurements.own, b.measurements.own
            if shared and max(t["began"] for t in times) < min(t["ended"] for t in times):
                return "problem", "two trials had one GPU at the same time"
        return self._passed(trials, f"{count} trials, and no two shared a GPU")

    def device_assert(self, name: str) -> Finding:
        outcome, why = decide(self._run(self._request(name))[0].failure, _ASSERTED)
        if outcome != "bug":
            return "problem", f"the bad index gave {why.summary() if why else outcome}"
        return self._passed(
            self._run(self._request("op")), "it is an outcome, and the next trial passes"
        )

    def contained(self) -> Finding:
        if why := sandbox.unavailable():
            return "note", why
        header = msgspec.structs.replace(self._script.header, reviewed=False)
        return self._passed(
            self._run(
                replace(
                    self._request("sandbox", cold=True), repro=replace(self._script, header=header)
                )
            )
        )

    def founding(self, name: str) -> Finding:
        repro = self._corpus.find(name)
        stock = Request(
            repro, self._device if self._device in repro.header.devices else "cpu", timeout=_SECONDS
        )
        trials = self._run(stock, replace(stock, variant=Variant(select_fixes((), ()))))
        (before, why), (after, _) = (decide(trial.failure, repro.signature) for trial in trials)
        detail = f"{before} as it is, {after} with fixes, on {trials[0].device}"
        if before in ("other", "skip"):
            return "note", f"{detail}: {why.summary() if why else ''}"
        return "ok" if after == "pass" else "problem", detail

    def simulation(self) -> Finding:
        """Whether `cuda-sim` says of the corpus what the hardware says."""
        repros = [r for r in self._corpus.all(lambda problem: None) if "cuda" in r.header.devices]
        real, simulated = (
            self._run(*(Request(repro, device, timeout=_SECONDS) for repro in repros))
            for device in (self._device, Device.CUDA_SIM)
        )
        compared = 0
        differing = []
        for repro, *trials in zip(repros, real, simulated, strict=True):
            outcomes = [decide(trial.failure, repro.signature)[0] for trial in trials]
            compared += "skip" not in outcomes
            if "skip" not in outcomes and outcomes[0] != outcomes[1]:
                differing.append(f"{repro.name} is {outcomes[0]}, but {outcomes[1]} in simulation")
        if differing:
            return "problem", "; ".join(differing)
        return "ok", f"all {compared} that both can run end alike"

    def all(self) -> dict[str, Callable[[], Finding]]:
        founding = [
            r.name for r in self._corpus.all(lambda problem: None) if "founding" in r.header.tags
        ]
        patched = Variant(select_fixes((), ()))
        return {
            "a CUDA op": lambda: self.healthy("op"),
            "a Triton kernel": lambda: self.healthy("triton"),
            "an Inductor compile": lambda: self.healthy("inductor"),
            "warm against cold": self.warm_against_cold,
            "a lease under contention": self.lease,
            "a device-side assert, then a healthy trial": lambda: self.device_assert(
                "device_assert"
            ),
            "a fault in the last kernel": lambda: self.device_assert("last_kernel"),
            "a script that chooses its GPU": lambda: self.healthy("chosen_gpu"),
            "the eager oracle on CUDA's first use": lambda: self.with_oracle("first_use"),
            "the eager oracle on half the card": lambda: self.with_oracle("half_the_card"),
            "fixes in Inductor's compile workers": lambda: self.healthy("compile_workers", patched),
            "ablating CUDA graphs": self.cudagraphs,
            "the sandbox": self.contained,
            **{name: functools.partial(self.founding, name) for name in founding},
            "cuda-sim against the hardware": self.simulation,
        }


def _examine(trials: Trials, progress: Progress, build: Build, corpus: Catalog) -> list[Check]:
    if not trials.gpus(build):
        why = "finds no GPU that it can use" if build.facts.cuda else "was built without CUDA"
        raise ToolError(
            f"torch {build.version} {why}.",
            "`regtrack doctor` names the channels that suit this machine.",
        )
    facts = build.facts
    about = (
        f"torch {build.version}, CUDA {facts.cuda}, Triton {facts.triton}, Python {facts.python};"
        f" {trials.machine}"
    )
    checks = [Check("build and machine", "ok", about)]
    for name, check in GpuChecks(trials, build, corpus).all().items():
        try:
            checks.append(Check(name, *check()))
        except RegtrackError as error:
            checks.append(Check(name, "problem", f"{error} {error.tip}"))
        progress.say(f"  {name}: {checks[-1].state}")
    return checks


def examine(bench: Bench, torch: str | None) -> Checks:
    if not bench.trials.has_gpu:
        cause = (
            "There is no GPU: NVIDIA's management library lists none, and there is no device file."
        )
        tip = "Check the driver with nvidia-smi. In a container or a Slurm job, ask for a GPU."
        raise ToolError(cause, tip)
    candidate = bench.resolver.many([torch])[0] if torch else _build_at_hand(bench)
    with bench.provider.use(candidate) as build:
        return Checks(_examine(bench.trials, bench.progress, build, Catalog(())))


def _build_at_hand(bench: Bench) -> Candidate:
    if own := active_interpreter(bench.settings.home):
        return bench.resolver.one(own)
    cached = list(filter(bench.resolver.sources().suits, bench.provider.cache.builds()))
    if not cached:
        cause = "There is no torch here to try the GPU with."
        raise ToolError(cause, "Give --torch an interpreter that has one.")
    return cached[-1]
