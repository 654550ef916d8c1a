"""Real trials behind the pure search: reuse what is stored, run the rest, say each outcome."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from regtrack.model.build import Build, Candidate
from regtrack.model.failures import Failure
from regtrack.model.results.bisection import Evidence
from regtrack.model.signatures import Signature, judge
from regtrack.model.trial import Request, Trial
from regtrack.search.ledger import Ledger, Sample
from regtrack.search.line import Line
from regtrack.support.errors import UnusableBuildError
from regtrack.workflows.lab import Lab


class Bench:
    """One repro on one device, over any number of builds."""

    def __init__(
        self, lab: Lab, request: Request, signature: Signature | None, *, shared: bool = False
    ) -> None:
        self.lab, self.request, self.signature = lab, request, signature
        self._shared = shared  # other repros will want the same builds
        self._trials: dict[str, list[Trial]] = {}
        self._unusable: dict[str, str] = {}
        self._told: set[str] = set()

    def trials(self, slot: str) -> list[Trial]:
        if slot not in self._trials:
            stored = self.lab.stored(slot, self.request, self.request.device)
            # An unmet need is a fact about the machine as it was then.
            self._trials[slot] = [trial for trial in stored if trial.mode != "none"]
        return self._trials[slot]

    def _sample(self, trial: Trial) -> Sample:
        return Sample(judge(trial.failure, self.signature), trial.mode != "warm")

    def samples(self, slot: str) -> list[Sample]:
        return [
            *map(self._sample, self.trials(slot)),
            *[Sample("unusable")] * (slot in self._unusable),
        ]

    def state(self, slot: str) -> str:
        samples = self.samples(slot)
        return Ledger({0: samples}).state(0) if samples else ""

    def failure(self, slot: str) -> Failure | None:
        """The latest failure behind the build's state."""
        state = self.state(slot)
        same = (t.failure for t in reversed(self.trials(slot)) if self._sample(t).verdict == state)
        return next(same, None)

    def evidence(self, slot: str, label: str) -> Evidence:
        failure = self.failure(slot)
        counts = Counter[str](self._sample(trial).verdict for trial in self.trials(slot))
        detail = failure.summary() if failure else self._unusable.get(slot, "")
        return Evidence(label, self.state(slot), dict(counts), detail)

    def _tell(self, label: str, outcome: str, detail: str) -> None:
        self.lab.progress.say(f"  {label:<12} {outcome:<5} {detail}".rstrip())

    def tell_stored(self, slot: str, label: str) -> None:
        if self.trials(slot) and slot not in self._told:
            self._told.add(slot)
            self._tell(label, self.state(slot), f"(stored) {self.evidence(slot, label).failure}")

    def run(
        self,
        slot: str,
        label: str,
        use: Callable[[], AbstractContextManager[Build]],
        count: int,
        cold: bool,
    ) -> list[Sample]:
        self._told.add(slot)
        known = self.trials(slot)
        start = len(known)
        try:
            with use() as build:
                self._require_device(build)
                requests = [replace(self.request, cold=cold or self.request.cold)] * count
                for _, trial in self.lab.run(build, requests, more_to_come=self._shared):
                    again = "(again) " if known else ""
                    known.append(trial)
                    detail = trial.failure.summary() if trial.failure else ""
                    self._tell(label, self._sample(trial).verdict, again + detail)
        except UnusableBuildError as error:
            self._unusable[slot] = str(error)
            self._tell(label, "unusable", str(error))
            return [Sample("unusable")]
        return [self._sample(trial) for trial in known[start:]]

    def _require_device(self, build: Build) -> None:
        devices = self.lab.runner.devices
        if self.request.device == "cuda" and not devices.count(build):
            raise UnusableBuildError(f"torch {build.version} cannot use this machine's GPU.")

    def probe(self, candidate: Candidate, count: int = 1, cold: bool = False) -> list[Sample]:
        def use() -> AbstractContextManager[Build]:
            return self.lab.provider.use(candidate, retry=False)

        return self.run(candidate.slot, candidate.label, use, count, cold)

    def line(self, candidates: Sequence[Candidate], landmarks: Sequence[int] | None) -> Line:
        provider = self.lab.provider
        for candidate in candidates:
            self.tell_stored(candidate.slot, candidate.label)
        return Line(
            size=len(candidates),
            probe=lambda place, count, cold: self.probe(candidates[place], count, cold),
            known={place: self.samples(each.slot) for place, each in enumerate(candidates)},
            landmarks=landmarks,
            cheap=lambda place: provider.is_ready(candidates[place]),
            expect=lambda places: provider.expect([candidates[place] for place in places]),
        )
