"""Real trials behind the pure search: reuse what is stored, run the rest, say each outcome."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial

from regtrack.builds.probe import UnimportableError
from regtrack.builds.provider import Provider
from regtrack.model.build import Build, Candidate
from regtrack.model.failures import Failure
from regtrack.model.judging import decide, fails_by_itself
from regtrack.model.request import Request
from regtrack.model.results.bisection import Evidence
from regtrack.model.signatures import Signature
from regtrack.model.trial import Trial
from regtrack.model.verdict import Sample, State, Verdict, settle
from regtrack.search.line import Line
from regtrack.support.errors import UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.trials.plain import blame_hooks, why_not_plain
from regtrack.trials.trials import Trials

Use = Callable[[], AbstractContextManager[Build]]


def _plain_last(ran: Iterable[tuple[int, Trial]]) -> Iterator[tuple[int, Trial]]:
    """A plain trial is weighed against the others, so it waits for them."""
    plain = []
    for place, trial in ran:
        if trial.mode == "plain":
            plain.append((place, trial))
        else:
            yield place, trial
    yield from plain


@dataclass
class Prober:
    """One repro on one device, over any number of builds."""

    trials: Trials
    provider: Provider
    progress: Progress
    request: Request
    signature: Signature | None
    shared: bool = False  # other repros will want the same builds
    _known: dict[str, list[Trial]] = field(default_factory=dict, init=False)
    _unusable: dict[str, str] = field(default_factory=dict, init=False)
    _own: set[int] = field(default_factory=set, init=False)
    _tried_plain: set[str] = field(default_factory=set, init=False)
    _told: set[str] = field(default_factory=set, init=False)

    @property
    def width(self) -> int:
        return self.trials.width(self.request)

    def known(self, candidate: Candidate) -> list[Trial]:
        if candidate.slot not in self._known:
            build = self.provider.installed(candidate)
            stored = self.trials.stored(candidate.slot, build, self.request, self.signature)
            # An unmet need is a fact about the machine as it was then.
            ran = [trial for trial in stored if trial.mode != "none"]
            if ran:
                plain = self.trials.stored(
                    candidate.slot, build, self.request.as_plain(), self.signature
                )
                ran += [trial for trial in plain if self._confirms(trial, ran)]
            self._known[candidate.slot] = ran
        return self._known[candidate.slot]

    def _confirms(self, plain: Trial, others: Sequence[Trial]) -> bool:
        """A plain trial counts if it shows the bug, or passes where hooked ones do."""
        outcome = plain.sample(self.signature).outcome
        hooked = {trial.sample(self.signature).outcome for trial in others}
        return outcome == "bug" or (outcome == "pass" and hooked == {"pass"})

    def _wants_plain(self, candidate: Candidate) -> bool:
        """Whether the next confirmation of this build should be by plain Python."""
        if candidate.slot in self._tried_plain or why_not_plain(self.request):
            return False
        if any(trial.mode == "plain" for trial in self.known(candidate)):
            return False
        trials = (trial for known in self._known.values() for trial in known)
        return any(fails_by_itself(trial.failure, self.signature) for trial in trials)

    def _weigh_plain(self, candidate: Candidate, build: Build, plain: Trial) -> Trial:
        """The trial that counts in its place: itself, or a cold one if it confirms nothing."""
        hooked = self.known(candidate)
        if self._confirms(plain, hooked):
            return plain
        cold = replace(self.request, cold=True)
        all_bugs = all(fails_by_itself(trial.failure, self.signature) for trial in hooked)
        if hooked and all_bugs and plain.sample(self.signature).outcome == "pass":

            def outcome_of(request: Request) -> State:
                return self.trials.try_out(build, [request])[0].sample(self.signature).outcome

            blame_hooks(self.request, build.label, outcome_of)
        ((_, trial),) = self.trials.run(build, [cold])
        return trial

    def _sample(self, trial: Trial) -> Sample:
        """What this search ran counts as this machine's, whichever node of a cluster took it."""
        sample = trial.sample(self.signature)
        return sample._replace(machine=self.trials.machine.key) if trial.id in self._own else sample

    def samples(self, candidate: Candidate) -> list[Sample]:
        found = [*map(self._sample, self.known(candidate))]
        return found + [Sample("unusable")] * (candidate.slot in self._unusable)

    def verdict(self, candidate: Candidate) -> Verdict:
        return settle(self.samples(candidate), self.trials.machine.key)

    def state(self, candidate: Candidate) -> str:
        return self.verdict(candidate).outcome if self.samples(candidate) else ""

    def shown(self, candidate: Candidate) -> Trial | None:
        """The latest trial behind the build's state."""
        verdict, known = self.verdict(candidate), self.known(candidate)
        alike = [
            known[n] for n in verdict.counted if self._sample(known[n]).outcome == verdict.outcome
        ]
        # A plain trial knows the least of its failure.
        return max(reversed(alike), key=lambda trial: trial.mode != "plain", default=None)

    def failure(self, candidate: Candidate) -> Failure | None:
        trial = self.shown(candidate)
        return decide(trial.failure, self.signature)[1] if trial else None

    def evidence(self, candidate: Candidate, label: str = "") -> Evidence:
        failure, trial = self.failure(candidate), self.shown(candidate)
        counts = Counter[str](t.sample(self.signature).outcome for t in self.known(candidate))
        detail = failure.summary() if failure else self._unusable.get(candidate.slot, "")
        sample = self._sample(trial) if trial else None
        elsewhere = sample is not None and (
            sample.outdated or sample.machine != self.trials.machine.key
        )
        return Evidence(
            label or candidate.label,
            self.state(candidate),
            dict(counts),
            detail,
            trial.details.rounding if trial else "",
            elsewhere,
        )

    def _tell(self, label: str, outcome: str, detail: str) -> None:
        self.progress.say(f"  {label:<12} {outcome:<5} {detail}".rstrip())

    def tell_stored(self, candidate: Candidate, label: str = "") -> None:
        if self.known(candidate) and candidate.slot not in self._told:
            self._told.add(candidate.slot)
            found = self.evidence(candidate, label)
            self._tell(
                found.torch,
                found.outcome,
                f"(stored{' elsewhere' * found.elsewhere}) {found.failure}",
            )

    def run(
        self, jobs: Sequence[tuple[Candidate, str, Use]], counts: Sequence[int], cold: bool
    ) -> list[list[Sample]]:
        """So many trials on each of these builds, all at once."""
        request = replace(self.request, cold=cold or self.request.cold)
        fresh: list[list[Sample]] = [[] for _ in jobs]
        plan: list[tuple[int, Build]] = []
        with ExitStack() as stack:
            for number, (candidate, label, use) in enumerate(jobs):
                self._told.add(candidate.slot)
                self.known(candidate)
                try:
                    build = stack.enter_context(use())
                    if request.device == "cuda" and not self.trials.gpus(build):
                        raise UnusableBuildError(
                            f"torch {build.version} cannot use this machine's GPU."
                        )
                    plan += [(number, build)] * counts[number]
                except UnusableBuildError as error:
                    self._unusable[candidate.slot] = str(error)
                    self._tell(label, "unusable", str(error))
                    fresh[number].append(Sample("unusable"))
            pairs = [(build, request) for _, build in plan]
            for number, (candidate, _, _) in enumerate(jobs):
                places = [place for place, (job, _) in enumerate(plan) if job == number]
                hooked_too = len(places) > 1 or self.known(candidate)
                if cold and places and hooked_too and self._wants_plain(candidate):
                    self._tried_plain.add(candidate.slot)
                    pairs[places[0]] = plan[places[0]][1], request.as_plain()
            for place, trial in _plain_last(
                self.trials.run_across(pairs, more_to_come=self.shared)
            ):
                candidate, label, _ = jobs[number := plan[place][0]]
                if pairs[place][1].plain:
                    trial = self._weigh_plain(candidate, plan[place][1], trial)
                elif trial.mode != "none":
                    self.provider.vouch(plan[place][1])
                outcome, why = decide(trial.failure, self.signature)
                self._tell(
                    label,
                    outcome,
                    "(again) " * bool(self.known(candidate)) + (why.summary() if why else ""),
                )
                self.known(candidate).append(trial)
                self._own.add(trial.id)
                fresh[number].append(self._sample(trial))
        return fresh

    def _job(self, candidate: Candidate, label: str = "") -> tuple[Candidate, str, Use]:
        return (
            candidate,
            label or candidate.label,
            lambda: self.provider.use(candidate, retry=False),
        )

    def use_unchecked(self, candidate: Candidate) -> AbstractContextManager[Build]:
        """Where it can, the first trial on a new build stands in for the check of its import."""
        check = not self.trials.can_go_first(self.request)
        return self.provider.use(candidate, retry=False, check=check)

    def probe(
        self,
        candidate: Candidate,
        count: int = 1,
        cold: bool = False,
        label: str = "",
        beside: Sequence[Candidate] = (),
    ) -> list[Sample]:
        """Each of those `beside` gets one trial at the same time."""
        use: Use = partial(self.use_unchecked, candidate)
        with suppress(UnimportableError):
            jobs = [*map(self._job, beside), (candidate, label or candidate.label, use)]
            return self.run(jobs, [1] * len(beside) + [count], cold)[-1]
        return self.run([self._job(candidate, label)], [count], cold)[0]  # it is unusable

    def probe_together(self, candidates: Sequence[Candidate], count: int) -> None:
        """Cold trials on those that have none yet, on one while the next installs."""
        untried = [each for each in candidates if not self.samples(each)]
        width, later = self.width, list[Candidate]()
        with closing(self.provider.prepared(untried)) as arriving:
            for number, candidate in enumerate(arriving, 1):
                # Trials that would leave cores idle wait for the next build's.
                spare = count % width if count > width and number < len(untried) else 0
                self.probe(candidate, count - spare, cold=True, beside=later)
                later = [candidate] * spare * (self.state(candidate) != "unusable")

    def line(self, candidates: Sequence[Candidate], landmarks: Sequence[int] | None) -> Line:
        def fan(places: list[int]) -> dict[int, list[Sample]]:
            found = self.run(
                [self._job(candidates[place]) for place in places], [1] * len(places), False
            )
            return dict(zip(places, found, strict=True))

        for candidate in candidates:
            self.tell_stored(candidate)
        return Line(
            size=len(candidates),
            probe=lambda place, count, cold: self.probe(candidates[place], count, cold),
            known={place: self.samples(each) for place, each in enumerate(candidates)},
            landmarks=landmarks,
            cheap=lambda place: self.provider.is_ready(candidates[place]),
            expect=lambda places: self.provider.expect([candidates[place] for place in places]),
            here=self.trials.machine.key,
            fan=fan,
            width=self.trials.workers,
        )
