"""`regtrack run`: some repros on some builds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from regtrack.builds.provider import Provider
from regtrack.model import devices, gate
from regtrack.model.build import Build, Candidate
from regtrack.model.failures import Failure
from regtrack.model.header import expected_outcome
from regtrack.model.judging import decide
from regtrack.model.measurements import metric_named
from regtrack.model.repro import Repro
from regtrack.model.request import Request, describe_variant
from regtrack.model.results.batch import Batch, Disagreement, Flaky, Result, Unusable
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import COLD_RUNS_TO_OVERRULE, settle
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.files import digest
from regtrack.support.progress import Progress
from regtrack.trials.trials import Trials


@dataclass(frozen=True)
class Options:
    repeat: int = 1
    missing: bool = False
    check: bool = False
    patch: Callable[[Build], Build] | None = None
    signature: Signature | None = None

    def __post_init__(self) -> None:
        if self.repeat < 1:
            raise InputError(f"--repeat cannot be {self.repeat}.", "Give 1 or more.")


def in_shard(repros: Sequence[Repro], shard: str | None) -> list[Repro]:
    """A repro's shard follows from its name alone, so adding one moves no other."""
    if not shard:
        return [*repros]
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"--shard cannot be {shard!r}.", "Give I/N with I from 1 to N, such as 2/4."
        )
    return [r for r in repros if int(digest(r.name), 16) % int(found[2]) == int(found[1]) - 1]


def planned(
    requests: Sequence[Request],
    compare_fixes: bool,
    keep: bool,
    measure: Sequence[str],
    plain: bool,
) -> list[Request]:
    metrics = tuple(map(metric_named, measure))
    asked = [replace(request, keep=keep, measure=metrics) for request in requests]
    if plain:
        if any(request.variant.fixes or request.variant.oracles or metrics for request in asked):
            cause = "--plain has no hooks, so it cannot apply fixes, use an oracle or measure."
            raise InputError(cause, "Leave out one or the other.")
        return [request.as_plain() for request in asked]
    pairs = (
        (replace(request, variant=replace(request.variant, fixes=())), request) for request in asked
    )
    return [each for pair in pairs for each in pair] if compare_fixes else asked


@dataclass
class _Run:
    trials: Trials
    progress: Progress
    options: Options
    batch: Batch = field(default_factory=Batch)

    def signature(self, request: Request) -> Signature | None:
        return self.options.signature or request.repro.signature

    def stored(self, slot: str, build: Build | None, request: Request) -> list[Trial]:
        device = self.trials.device_for(build, request) if build else request.device
        if device == "auto" and not self.trials.has_gpu:  # with one, only the build can say
            device = devices.automatic(request.repro, 0)
        request = replace(request, device=device)
        return self.trials.results(slot, build, request, self.signature(request))

    def missing(self, slot: str, build: Build | None, requests: Sequence[Request]) -> list[Request]:
        return [r for r in requests if not (self.options.missing and self.stored(slot, build, r))]

    def check_stored(self, slot: str, build: Build | None, requests: Sequence[Request]) -> None:
        """A result that --missing leaves out must still get through the gate."""
        if not (self.options.missing and self.options.check):
            return
        for request in requests:
            signature, trials = self.signature(request), self.stored(slot, build, request)
            shown = settle([trial.sample(signature) for trial in trials]).shown
            if shown is None:
                continue
            trial = trials[shown]
            others = [each for each in self.history(request, trial) if each.id != trial.id]
            if gate.check(request.repro, trial, signature, others) == "failed":
                result = self.result(request, trial)
                result.check, result.stored = "failed", True
                self.batch.results.append(result)

    def hooked_objection(self, request: Request, plain: Trial) -> str:
        """Why a plain exit 0 is no pass: it cannot see what made other trials skip or fail."""
        if request.oracles:
            return f"it exits 0, but only an oracle ({', '.join(request.oracles)}) can see its bug"
        hooked = replace(request, variant=replace(request.variant, plain=False))
        for trial in reversed(self.history(hooked, plain)):
            outcome, why = decide(trial.failure, self.signature(request))
            same = (
                trial.build.key == plain.build.key and trial.inputs.items() <= plain.inputs.items()
            )
            if same and why and outcome in ("bug", "skip"):
                return f"it exits 0, but trial {trial.id} was {outcome}: {why.summary()}"
        return ""

    def result(self, request: Request, trial: Trial) -> Result:
        outcome, why = decide(trial.failure, self.signature(request))
        if request.plain and outcome == "pass" and (doubt := self.hooked_objection(request, trial)):
            outcome, why = "skip", Failure("unmet", doubt)
        return Result(
            repro=trial.repro,
            torch=trial.build.version,
            device=trial.device,
            fixes=trial.applied,
            outcome=outcome,
            failure=why.summary() if why else None,
            trial=trial.id,
            revision=trial.revision,
            variant=describe_variant(trial.variant),
            patch=trial.build.overlay or None,
            fix_status=trial.details.fixes,
            mode=trial.mode,
            seed=trial.details.seed,
            duration=round(trial.duration, 2),
            kept=trial.details.kept or None,
            check=None,
            unchecked=trial.unchecked(request.repro),
            oracles=[*request.oracles],
            notes=trial.details.notes,
            frame=why.frame if why else "",
            metrics=trial.measurements.numbers(),
        )

    def run(self, build: Build, plan: list[Request], repeat: int) -> list[list[Trial]]:
        """Those of each request, in the order of the plan."""
        grouped: list[list[Trial]] = [[] for _ in plan]
        for number, trial in self.trials.run(build, plan * repeat):
            grouped[number % len(plan)].append(trial)
            result = self.result(plan[number % len(plan)], trial)
            words = (f"  {build.label}", f"{result.outcome:<5}", result.repro, result.variant)
            self.progress.say(" ".join(filter(None, words)) + f" ({result.duration:.1f} s)")
        return grouped

    def history(self, request: Request, like: Trial) -> list[Trial]:
        return self.trials.history(replace(request, device=like.asked_device))

    def earlier(self, request: Request, first: Trial) -> list[Trial]:
        return [trial for trial in self.history(request, first) if trial.id < first.id]

    def surprises(self, request: Request, trial: Trial) -> bool:
        """Whether it would change the repro's state, or goes against its header."""
        signature, earlier = self.signature(request), self.earlier(request, trial)
        outcome = trial.sample(signature).outcome
        if self.options.check and gate.check(request.repro, trial, signature, earlier):
            return True
        past = [state for _, state in gate.history(earlier, trial, signature)][-1:]
        past = past or [old.sample(signature).outcome for old in earlier[-1:]]
        if not past and not trial.variant and not trial.build.overlay:
            past = [
                *filter(
                    None,
                    [expected_outcome(request.repro.header, trial.device, trial.build.version)],
                )
            ]
        return outcome != "skip" and any(state not in (outcome, "skip") for state in past)

    def on_build(self, build: Build, requests: Sequence[Request]) -> None:
        repeat = self.options.repeat
        # Forked children share hash seeds and memory layout, so repeats must not be forks.
        plan = [replace(request, cold=request.cold or repeat > 1) for request in requests]
        ran = self.run(build, plan, repeat)
        # A surprise is acted on, and a fork can change an outcome, if only by when Python collects.
        doubted = [
            n for n, (t, *_) in enumerate(ran) if t.mode == "warm" and self.surprises(plan[n], t)
        ]
        again = self.run(build, [replace(plan[n], cold=True) for n in doubted], 1)
        for number, cold in zip(doubted, again, strict=True):
            ran[number] += cold
            self.insist(build, plan[number], ran[number])
        for number, (request, trials) in enumerate(zip(plan, ran, strict=True)):
            verdict = settle([trial.sample(self.signature(request)) for trial in trials])
            self.conclude(
                request, trials, [trials[verdict.shown or 0]] if number in doubted else trials
            )

    def insist(self, build: Build, request: Request, trials: list[Trial]) -> None:
        """Add cold trials until one repeats a warm bug, or enough blame the fork for it."""
        signature, cold = self.signature(request), replace(request, cold=True)
        while True:
            warm, *outcomes = (trial.sample(signature).outcome for trial in trials)
            owed = COLD_RUNS_TO_OVERRULE - len(outcomes)
            if warm != "bug" or "bug" in outcomes or owed <= 0:
                return
            trials += self.run(build, [cold], min(owed, self.trials.width(cold)))[0]

    def conclude(self, request: Request, trials: list[Trial], shown: list[Trial]) -> None:
        signature, name, version = self.signature(request), trials[0].repro, trials[0].build.version
        samples = [trial.sample(signature) for trial in trials]
        verdict = settle(samples)
        if verdict.overruled and len(shown) < len(trials):
            self.batch.disagreements.append(
                Disagreement(name, version, samples[0].outcome, verdict.outcome)
            )
        counted = [samples[number].outcome for number in verdict.counted]
        if verdict.passes and (failures := verdict.bugs + counted.count("other")):
            variant = describe_variant(trials[0].variant)
            self.batch.flaky.append(Flaky(name, version, variant, failures, len(trials)))
        earlier = (
            self.earlier(request, min(trials, key=lambda t: t.id)) if self.options.check else []
        )
        for trial in shown:
            self.batch.results.append(result := self.result(request, trial))
            if self.options.check:
                result.check = gate.check(request.repro, trial, signature, earlier)


def run_batch(
    trials: Trials,
    provider: Provider,
    progress: Progress,
    candidates: Sequence[Candidate],
    requests: Sequence[Request],
    options: Options,
) -> Batch:
    run = _Run(trials, progress, options)
    wanted = []
    for candidate in candidates:
        installed = provider.installed(candidate)
        if options.patch or run.missing(candidate.slot, installed, requests):
            wanted.append(candidate)
        else:
            run.check_stored(candidate.slot, installed, requests)
    for number, candidate in enumerate(wanted):
        provider.expect(wanted[number : number + 2] if number else [])
        try:
            with provider.use(candidate) as build:
                provider.expect(wanted[number + 1 : number + 2])
                build = options.patch(build) if options.patch else build
                run.check_stored(build.slot, build, requests)
                run.on_build(build, run.missing(build.slot, build, requests))
        except UnusableBuildError as error:
            run.batch.unusable.append(Unusable(candidate.version, str(error)))
        trials.cool()
    asked = (len(candidates) - len(run.batch.unusable)) * len(requests)
    fresh = sum(not result.stored for result in run.batch.results)
    run.batch.already_stored = asked - fresh // options.repeat
    return run.batch
