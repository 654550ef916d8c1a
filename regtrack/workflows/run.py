"""`regtrack run`: some repros on some builds."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from regtrack.builds.provider import Provider
from regtrack.model import devices, gate
from regtrack.model.build import Build, Candidate
from regtrack.model.header import expected_outcome
from regtrack.model.judging import decide
from regtrack.model.measurements import metric_named
from regtrack.model.repro import Repro
from regtrack.model.request import Request, describe_variant
from regtrack.model.results.batch import Batch, Disagreement, Flaky, Result, Unusable
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import settle
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.files import digest
from regtrack.support.progress import Progress
from regtrack.workflows.trials import Trials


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
    requests: Sequence[Request], compare_fixes: bool, keep: bool, measure: Sequence[str]
) -> list[Request]:
    metrics = tuple(map(metric_named, measure))
    asked = [replace(request, keep=keep, measure=metrics) for request in requests]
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

    def missing(self, slot: str, build: Build | None, requests: Sequence[Request]) -> list[Request]:
        def has_result(request: Request) -> bool:
            device = self.trials.device_for(build, request) if build else request.device
            if device == "auto" and not self.trials.has_gpu:  # with one, only the build can say
                device = devices.automatic(request.repro, 0)
            return self.trials.has_result(
                slot, build, replace(request, device=device), self.signature(request)
            )

        return [r for r in requests if not (self.options.missing and has_result(r))]

    def result(self, request: Request, trial: Trial) -> Result:
        outcome, why = decide(trial.failure, self.signature(request))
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

    def earlier(self, request: Request, first: Trial) -> list[Trial]:
        history = self.trials.history(replace(request, device=first.asked_device))
        return [trial for trial in history if trial.id < first.id]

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
        for number, (request, trials) in enumerate(zip(plan, ran, strict=True)):
            self.conclude(request, trials, trials[-1:] if number in doubted else trials)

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
    wanted = [
        c
        for c in candidates
        if options.patch or run.missing(c.slot, provider.installed(c), requests)
    ]
    for number, candidate in enumerate(wanted):
        provider.expect(wanted[number : number + 2] if number else [])
        try:
            with provider.use(candidate) as build:
                provider.expect(wanted[number + 1 : number + 2])
                build = options.patch(build) if options.patch else build
                run.on_build(build, run.missing(build.slot, build, requests))
        except UnusableBuildError as error:
            run.batch.unusable.append(Unusable(candidate.version, str(error)))
        trials.cool()
    asked = (len(candidates) - len(run.batch.unusable)) * len(requests)
    run.batch.already_stored = asked - len(run.batch.results) // options.repeat
    return run.batch
