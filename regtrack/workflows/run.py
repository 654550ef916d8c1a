"""`regtrack run`: some repros on some builds."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import msgspec

from regtrack.builds.diffs import Diff
from regtrack.catalog.repro import Repro
from regtrack.execution.local.devices import needs_cuda
from regtrack.model.build import Build, Candidate
from regtrack.model.gate import Check, check
from regtrack.model.signatures import Signature, judge
from regtrack.model.trial import FixResult, Request, Trial, describe_variant
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.files import digest
from regtrack.workflows.lab import Lab


class Result(msgspec.Struct):
    repro: str
    torch: str
    device: str
    fixes: list[str]  # those that really applied
    outcome: str
    failure: str | None
    trial: int
    revision: str
    variant: str
    patch: str | None
    fix_status: tuple[FixResult, ...]
    mode: str
    seed: int | None
    duration: float
    kept: str | None
    check: Check | None


class Flaky(msgspec.Struct):
    repro: str
    torch: str
    variant: str
    failures: int
    trials: int


class Disagreement(msgspec.Struct):
    repro: str
    torch: str
    warm: str
    cold: str


class Unusable(msgspec.Struct):
    torch: str
    reason: str


class Batch(msgspec.Struct):
    """What --json prints."""

    schema: int = 1
    results: list[Result] = []
    flaky: list[Flaky] = []
    disagreements: list[Disagreement] = []
    unusable: list[Unusable] = []
    already_stored: int = 0


@dataclass(frozen=True)
class Options:
    repeat: int = 1
    missing: bool = False
    check: bool = False
    diff: Diff | None = None
    signature: Signature | None = None


def in_shard(repros: Sequence[Repro], shard: str) -> list[Repro]:
    """A repro's shard follows from its name alone, so adding one moves no other."""
    found = re.fullmatch(r"(\d{1,4})/(\d{1,4})", shard.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(
            f"--shard cannot be {shard!r}.", "Give I/N with I from 1 to N, such as 2/4."
        )
    return [r for r in repros if int(digest(r.name), 16) % int(found[2]) == int(found[1]) - 1]


@dataclass
class _Run:
    lab: Lab
    options: Options
    batch: Batch = field(default_factory=Batch)

    def missing(self, candidate: Candidate, requests: Sequence[Request]) -> list[Request]:
        devices = self.lab.runner.devices

        def has_result(request: Request) -> bool:
            if isinstance(candidate, Build):
                asked = [devices.choose(candidate, request.repro, request.device)]
            elif request.device != "auto":
                asked = [request.device]
            else:  # not installed, so what `auto` means is known only where there is no GPU
                asked = (
                    []
                    if devices.present
                    else ["cpu", "cuda"]
                    if needs_cuda(request.repro)
                    else ["cpu"]
                )
            return any(self.lab.stored(candidate.slot, request, device) for device in asked)

        return [r for r in requests if not (self.options.missing and has_result(r))]

    def result(self, repro: Repro, trial: Trial, since: int) -> Result:
        signature = self.options.signature or repro.signature
        earlier = (
            [t for t in self.lab.store.history(repro) if t.id <= since]
            if self.options.check
            else []
        )
        return Result(
            repro=trial.repro,
            torch=trial.build.version,
            device=trial.device,
            fixes=trial.applied,
            outcome=judge(trial.failure, signature),
            failure=trial.failure.summary() if trial.failure else None,
            trial=trial.id,
            revision=trial.revision,
            variant=describe_variant(trial.variant),
            patch=trial.build.overlay or None,
            fix_status=trial.details.fixes,
            mode=trial.mode,
            seed=trial.details.seed,
            duration=round(trial.duration, 2),
            kept=trial.details.kept or None,
            check=check(repro, trial, signature, earlier) if self.options.check else None,
        )

    def results(
        self, build: Build, plan: list[Request], repeat: int, since: int
    ) -> list[list[Result]]:
        """Those of each request, in the order of the plan."""
        grouped: dict[int, list[Result]] = defaultdict(list)
        for request, trial in self.lab.run(build, plan * repeat):
            result = self.result(request.repro, trial, since)
            grouped[id(request)].append(result)
            words = (f"  {build.label}", f"{result.outcome:<5}", result.repro, result.variant)
            self.lab.progress.say(" ".join(filter(None, words)) + f" ({result.duration:.1f} s)")
        return [grouped[id(request)] for request in plan]

    def on_build(self, build: Build, requests: Sequence[Request], since: int) -> None:
        repeat = self.options.repeat
        # Forked children share hash seeds and memory layout, so repeats must not be forks.
        plan = [replace(request, cold=request.cold or repeat > 1) for request in requests]
        ran = self.results(build, plan, repeat, since)
        # A surprise is acted on, and a fork can change an outcome, if only by when Python collects.
        doubted = [n for n, (first, *_) in enumerate(ran) if first.check and first.mode == "warm"]
        again = self.results(build, [replace(plan[n], cold=True) for n in doubted], 1, since)
        for number, (cold,) in zip(doubted, again, strict=True):
            if (warm := ran[number][0].outcome) != cold.outcome:
                self.batch.disagreements.append(
                    Disagreement(cold.repro, cold.torch, warm, cold.outcome)
                )
            ran[number] = [cold]
        for results in ran:
            self.batch.results += results
            counts, first = Counter(result.outcome for result in results), results[0]
            if counts["pass"] and (failures := counts["bug"] + counts["other"]):
                self.batch.flaky.append(
                    Flaky(first.repro, first.torch, first.variant, failures, len(results))
                )


def run_batch(
    lab: Lab, candidates: Sequence[Candidate], requests: Sequence[Request], options: Options
) -> Batch:
    run, since = _Run(lab, options), lab.store.newest_trial()
    wanted = [c for c in candidates if options.diff or run.missing(c, requests)]
    for number, candidate in enumerate(wanted):
        lab.provider.expect(wanted[number : number + 2] if number else [])
        try:
            with lab.provider.use(candidate) as build:
                lab.provider.expect(wanted[number + 1 : number + 2])
                build = options.diff.lay_over(build, lab.settings.home) if options.diff else build
                run.on_build(build, run.missing(build, requests), since)
        except UnusableBuildError as error:
            run.batch.unusable.append(Unusable(candidate.version, str(error)))
        lab.cool()
    asked = (len(candidates) - len(run.batch.unusable)) * len(requests)
    run.batch.already_stored = asked - len(run.batch.results) // options.repeat
    return run.batch
