"""A batch: some requests on some builds, with every surprise confirmed in a new process."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from regtrack.support.errors import InputError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.tracker.builds.provider import Provider
from regtrack.tracker.evidence import gate, odds
from regtrack.tracker.evidence.trials import Trials
from regtrack.tracker.model import needs
from regtrack.tracker.model.build import Build, Candidate
from regtrack.tracker.model.header import expected_outcome
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.request import Request, describe_variant
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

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


class Tried(NamedTuple):
    """The trials of one request on one build."""

    request: Request
    trials: list[Trial]  # the first, and then its repeats or the cold ones that weigh it
    is_stored: bool = False  # they did not run now, since --missing left them out


@dataclass
class Batcher:
    """Runs trials build by build."""

    trials: Trials
    provider: Provider
    progress: Progress
    options: BatchOptions
    unusable: dict[str, str] = field(default_factory=dict)  # by version, with the reason

    def signature(self, request: Request) -> Signature | None:
        return self.options.signature or request.repro.signature

    def history(self, request: Request, like: Trial) -> list[Trial]:
        return self.trials.history(replace(request, device=like.asked_device))

    def _stored(self, slot: str, build: Build | None, request: Request) -> Tried:
        """It has no trials without --missing."""
        if not self.options.missing:
            return Tried(request, [])
        device = self.trials.device_for(build, request) if build else request.device
        if device == "auto" and not self.trials.has_gpu:  # with one, only the build can say
            device = needs.automatic(request.repro, 0)
        placed = replace(request, device=device)
        trials = self.trials.results(slot, build, placed, self.signature(request))
        return Tried(request, trials, is_stored=True)

    def _run(self, plan: _Plan, repeat: int) -> list[list[Trial]]:
        """The trials of each entry, in the order of the plan."""
        grouped: list[list[Trial]] = [[] for _ in plan]
        for number, trial in self.trials.run_across([*plan] * repeat):
            build, request = plan[number % len(plan)]
            grouped[number % len(plan)].append(trial)
            self.trials.keep_tests(build, request.repro, trial)
            outcome = judge(trial.failure, self.signature(request))
            name = f"{trial.repro} {describe_variant(trial.variant)}".rstrip()
            self.progress.say(f"  {build.label} {outcome:<5} {name} ({trial.duration:.1f} s)")
        return grouped

    def _surprises(self, request: Request, trial: Trial) -> bool:
        """Whether it would change the repro's state, or goes against its header."""
        signature = self.signature(request)
        earlier = [each for each in self.history(request, trial) if each.id < trial.id]
        outcome = trial.sample(signature).outcome
        if self.options.check and gate.check(request.repro, trial, signature, earlier):
            return True
        past = [state for _, state in gate.history(earlier, trial, signature)][-1:]
        past = past or [old.sample(signature).outcome for old in earlier[-1:]]
        if not past and trial.is_stock:
            expected = expected_outcome(request.repro.header, trial.device, trial.build.version)
            past = [expected] if expected else []
        return outcome != "skip" and any(state not in (outcome, "skip") for state in past)

    def _insist(self, build: Build, cold: Request, trials: list[Trial]) -> None:
        """Add cold trials until one repeats a warm bug, or enough blame the fork for it."""
        while True:
            warm, *outcomes = (judge(trial.failure, self.signature(cold)) for trial in trials)
            owed = odds.PASSES_IF_UNSEEN - len(outcomes)
            if warm != "bug" or "bug" in outcomes or owed <= 0:
                return
            trials += self._run([(build, cold)], min(owed, self.trials.width(cold)))[0]

    def _carry_out(self, plan: _Plan) -> list[Tried]:
        cold = [(build, replace(request, cold=True)) for build, request in plan]
        # Forks share hash seeds and memory layout, so they are no independent repeats.
        ran = self._run(cold if self.options.repeat > 1 else plan, self.options.repeat)
        # A surprise is acted on, and a fork can change an outcome.
        doubted = [
            number
            for number, (first, *_) in enumerate(ran)
            if first.mode == "warm" and self._surprises(plan[number][1], first)
        ]
        for number, again in zip(doubted, self._run([cold[n] for n in doubted], 1), strict=True):
            ran[number] += again
            self._insist(*cold[number], ran[number])
        return [Tried(request, trials) for (_, request), trials in zip(plan, ran, strict=True)]

    def _open(self, candidate: Candidate, requests: Sequence[Request], stack: ExitStack) -> Build:
        """Raises UnusableBuildError."""
        build = stack.enter_context(self.provider.use(candidate))
        if self.options.patch:
            build = self.options.patch(build)
        for request in requests:
            self.trials.device_for(build, request)  # asking for its GPUs imports it
        return build

    def run(self, candidates: Sequence[Candidate], requests: Sequence[Request]) -> list[Tried]:
        tried = []
        wanted = []
        for candidate in candidates:
            installed = self.provider.installed(candidate)
            stored = [self._stored(candidate.slot, installed, request) for request in requests]
            if self.options.patch or not all(each.trials for each in stored):
                wanted.append(candidate)
            else:
                tried += stored
        for number, candidate in enumerate(wanted):
            if number:  # the first has the network to itself
                self.provider.expect(wanted[number : number + 2])
            with ExitStack() as stack:
                try:
                    build = self._open(candidate, requests, stack)
                except UnusableBuildError as error:
                    self.unusable[candidate.version] = str(error)
                    continue
                self.provider.expect(wanted[number + 1 : number + 2])
                stored = [self._stored(build.slot, build, request) for request in requests]
                tried += [each for each in stored if each.trials]
                tried += self._carry_out(
                    [(build, each.request) for each in stored if not each.trials]
                )
            self.trials.cool()
        return tried
