"""A batch: some requests on some builds, with every surprise confirmed in a new process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from regtrack.builds.provider import Provider
from regtrack.model import gate, needs
from regtrack.model.build import Build, Candidate
from regtrack.model.failures import Failure
from regtrack.model.header import expected_outcome
from regtrack.model.judging import decide, wants_gpu
from regtrack.model.request import Request, describe_variant
from regtrack.model.results.batch import Batch, Disagreement, Flaky, Result, Unusable
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import COLD_RUNS_TO_OVERRULE, settle
from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.trials.trials import Trials

_Plan = Sequence[tuple[Build, Request]]


@dataclass(frozen=True)
class BatchOptions:
    """The flags of `run` that say how often to run, on what, and how to judge."""

    repeat: int = 1
    missing: bool = False
    check: bool = False
    patch: Callable[[Build], Build] | None = None
    signature: Signature | None = None

    def __post_init__(self) -> None:
        if self.repeat < 1:
            raise InputError(f"--repeat cannot be {self.repeat}.", "Give 1 or more.")


@dataclass
class _Batcher:
    """Runs trials build by build, and gathers their results in `batch`."""

    trials: Trials
    progress: Progress
    options: BatchOptions
    batch: Batch = field(default_factory=Batch)

    def signature(self, request: Request) -> Signature | None:
        return self.options.signature or request.repro.signature

    def stored(self, slot: str, build: Build | None, request: Request) -> list[Trial]:
        device = self.trials.device_for(build, request) if build else request.device
        if device == "auto" and not self.trials.has_gpu:  # with one, only the build can say
            device = needs.automatic(request.repro, 0)
        request = replace(request, device=device)
        return self.trials.results(slot, build, request, self.signature(request))

    def missing(self, slot: str, build: Build | None, requests: Sequence[Request]) -> list[Request]:
        """Those that are to run on this build."""
        if not self.options.missing:
            return list(requests)
        return [request for request in requests if not self.stored(slot, build, request)]

    def check_stored(self, slot: str, build: Build | None, requests: Sequence[Request]) -> None:
        """A result that --missing leaves out must still get through the gate."""
        if not (self.options.missing and self.options.check):
            return
        for request in requests:
            signature = self.signature(request)
            trials = self.stored(slot, build, request)
            shown = settle([trial.sample(signature) for trial in trials]).shown
            if shown is None:
                continue
            trial = trials[shown]
            others = [each for each in self.history(request, trial) if each.id != trial.id]
            if gate.check(request.repro, trial, signature, others) == "failed":
                result = self.result(request, trial)
                result.check = "failed"
                result.stored = True
                self.batch.results.append(result)

    def plan_for(self, build: Build, requests: Sequence[Request]) -> _Plan:
        """What is to run on one build. Raises UnusableBuildError."""
        if self.options.patch:
            build = self.options.patch(build)
        for request in requests:
            self.trials.device_for(build, request)  # asking for its GPUs imports it
        self.check_stored(build.slot, build, requests)
        return [(build, request) for request in self.missing(build.slot, build, requests)]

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
            outcome = "skip"
            why = Failure("unmet", doubt)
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
            measured=list(request.measure),
            wants_gpu=bool(why and outcome == "skip" and wants_gpu(why)),
            wrong_value=bool(why and why.is_wrong_value),
        )

    def run(self, plan: _Plan, repeat: int) -> list[list[Trial]]:
        """The trials of each entry, in the order of the plan."""
        grouped: list[list[Trial]] = [[] for _ in plan]
        for number, trial in self.trials.run_across([*plan] * repeat):
            build, request = plan[number % len(plan)]
            grouped[number % len(plan)].append(trial)
            result = self.result(request, trial)
            words = (f"  {build.label}", f"{result.outcome:<5}", result.repro, result.variant)
            self.progress.say(" ".join(filter(None, words)) + f" ({result.duration:.1f} s)")
        return grouped

    def history(self, request: Request, like: Trial) -> list[Trial]:
        return self.trials.history(replace(request, device=like.asked_device))

    def earlier(self, request: Request, first: Trial) -> list[Trial]:
        return [trial for trial in self.history(request, first) if trial.id < first.id]

    def surprises(self, request: Request, trial: Trial) -> bool:
        """Whether it would change the repro's state, or goes against its header."""
        signature = self.signature(request)
        earlier = self.earlier(request, trial)
        outcome = trial.sample(signature).outcome
        if self.options.check and gate.check(request.repro, trial, signature, earlier):
            return True
        past = [state for _, state in gate.history(earlier, trial, signature)][-1:]
        past = past or [old.sample(signature).outcome for old in earlier[-1:]]
        if not past and trial.is_stock:
            expected = expected_outcome(request.repro.header, trial.device, trial.build.version)
            past = [expected] if expected else []
        return outcome != "skip" and any(state not in (outcome, "skip") for state in past)

    def carry_out(self, plan: _Plan) -> None:
        """Run the plan, confirm its surprises, and add its results to the batch."""
        repeat = self.options.repeat
        if repeat > 1:  # forked children share hash seeds and memory layout
            plan = [(build, replace(request, cold=True)) for build, request in plan]
        ran = self.run(plan, repeat)
        # A surprise is acted on, and a fork can change an outcome, if only by when Python collects.
        doubted = {
            number: (build, replace(request, cold=True))
            for number, (build, request) in enumerate(plan)
            if ran[number][0].mode == "warm" and self.surprises(request, ran[number][0])
        }
        for number, cold in zip(doubted, self.run(list(doubted.values()), 1), strict=True):
            ran[number] += cold
            self.insist(*plan[number], ran[number])
        for number, ((_, request), trials) in enumerate(zip(plan, ran, strict=True)):
            verdict = settle([trial.sample(self.signature(request)) for trial in trials])
            shown = [trials[verdict.shown or 0]] if number in doubted else trials
            self.conclude(request, trials, shown)

    def insist(self, build: Build, request: Request, trials: list[Trial]) -> None:
        """Add cold trials until one repeats a warm bug, or enough blame the fork for it."""
        signature = self.signature(request)
        cold = replace(request, cold=True)
        while True:
            warm, *outcomes = (trial.sample(signature).outcome for trial in trials)
            owed = COLD_RUNS_TO_OVERRULE - len(outcomes)
            if warm != "bug" or "bug" in outcomes or owed <= 0:
                return
            trials += self.run([(build, cold)], min(owed, self.trials.width(cold)))[0]

    def conclude(self, request: Request, trials: list[Trial], shown: list[Trial]) -> None:
        """Add the `shown` trials to the batch, with what all of them say of flakiness."""
        signature = self.signature(request)
        name = trials[0].repro
        version = trials[0].build.version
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
            result = self.result(request, trial)
            self.batch.results.append(result)
            if self.options.check:
                result.check = gate.check(request.repro, trial, signature, earlier)


def _turns(
    provider: Provider, wanted: Sequence[Candidate], *, may_share: bool
) -> list[list[Candidate]]:
    """The builds in their order. With `may_share`, installed neighbours take one turn together."""
    turns: list[list[Candidate]] = []
    for candidate in wanted:
        if may_share and turns and all(map(provider.is_ready, (turns[-1][-1], candidate))):
            turns[-1].append(candidate)
        else:
            turns.append([candidate])
    return turns


def run_batch(
    trials: Trials,
    provider: Provider,
    progress: Progress,
    candidates: Sequence[Candidate],
    requests: Sequence[Request],
    options: BatchOptions,
) -> Batch:
    run = _Batcher(trials, progress, options)
    wanted = []
    for candidate in candidates:
        installed = provider.installed(candidate)
        if options.patch or run.missing(candidate.slot, installed, requests):
            wanted.append(candidate)
        else:
            run.check_stored(candidate.slot, installed, requests)
    # One request leaves cores idle. A timing needs that, and a check goes by the build before.
    may_share = len(requests) == 1 and not (requests[0].measured or options.check)
    for turn in _turns(provider, wanted, may_share=may_share):
        with ExitStack() as stack:
            plan: list[tuple[Build, Request]] = []
            for candidate in turn:
                number = wanted.index(candidate)
                if number:  # the first has the network to itself
                    provider.expect(wanted[number : number + 2])
                try:
                    build = stack.enter_context(provider.use(candidate))
                    provider.expect(wanted[number + 1 : number + 2])
                    plan += run.plan_for(build, requests)
                except UnusableBuildError as error:
                    run.batch.unusable.append(Unusable(candidate.version, str(error)))
            run.carry_out(plan)
        trials.cool()
    asked = (len(candidates) - len(run.batch.unusable)) * len(requests)
    fresh = sum(not result.stored for result in run.batch.results)
    run.batch.already_stored = asked - fresh // options.repeat
    return run.batch
