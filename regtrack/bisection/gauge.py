"""Real measurements behind the search for steps."""

import statistics
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace

from regtrack.bisection.prober import Prober
from regtrack.model.build import Candidate
from regtrack.model.judging import decide
from regtrack.model.measurements import COUNTS, ON_REQUEST
from regtrack.model.results.metrics import Reading
from regtrack.model.trial import Trial
from regtrack.search import noise
from regtrack.search.line import Policy
from regtrack.search.noise import Difference
from regtrack.support.errors import UnusableBuildError

_STEADY = ("compile-calls", "memory", "gpu-memory")  # these repeat within a per cent or so


@dataclass(frozen=True)
class Question:
    metric: str
    threshold: float
    budget: float
    policy: Policy


@dataclass
class Gauge:
    prober: Prober
    question: Question
    started: float = field(default_factory=time.monotonic)
    taken: dict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    _why_not: dict[str, str] = field(default_factory=dict)
    _exact: bool | None = None

    @property
    def exact(self) -> bool:
        """A script's own number counts as exact once it has repeated to the last digit."""
        return self.question.metric in COUNTS or bool(self._exact)

    def _value(self, trial: Trial) -> float | None:
        """A build that fails gives no measurement. Going over a limit is not such a failure."""
        failure = trial.failure
        outcome = decide(failure, None)[0]
        over = failure and (
            failure.kind == "idle" or any(a.source == "limit" for a in failure.asides)
        )
        return trial.measurements.get(self.question.metric) if outcome == "pass" or over else None

    def values(self, build: Candidate) -> list[float]:
        return [
            value for trial in self.taken[build.slot] if (value := self._value(trial)) is not None
        ]

    def _measure(self, build: Candidate) -> float | None:
        """One trial, alone."""
        prober, metric = self.prober, self.question.metric
        request = replace(prober.request, measure=(metric,), cold=True)
        try:
            with prober.provider.use(build, retry=False) as ready:
                ((_, trial),) = prober.trials.run(ready, [request])
        except UnusableBuildError as error:
            self._why_not[build.slot] = str(error)
            return None
        self.taken[build.slot].append(trial)
        value, why = self._value(trial), decide(trial.failure, None)[1]
        if value is None:
            self._why_not[build.slot] = why.summary() if why else f"it gives no {metric}"
        prober.progress.say(
            f"  {build.label:<12}"
            f" {self._why_not[build.slot] if value is None else f'{metric} {value:g}'}"
        )
        return value

    def measurable(self, build: Candidate) -> bool:
        if not self.taken[build.slot] and build.slot not in self._why_not:
            # Timings are never taken from another hour, nor anything from another machine.
            stored = (
                self.prober.known(build)
                if self.question.metric in (*COUNTS, "compile-calls")
                else []
            )
            ours = [
                t
                for t in stored
                if t.machine == self.prober.trials.machine and self._value(t) is not None
            ]
            self.taken[build.slot] += ours
            if not ours:
                self._measure(build)
        return bool(self.values(build))

    def value(self, build: Candidate) -> float:
        return statistics.median(self.values(build))

    def _repeats(self, build: Candidate) -> bool:
        if len(self.values(build)) < 2:
            self._measure(build)
        return len(set(self.values(build))) == 1

    def compare(self, old: Candidate, new: Candidate) -> Difference:
        question, turn = self.question, [0]
        if self._exact is None and question.metric not in (*COUNTS, *ON_REQUEST):
            self._exact = self._repeats(old) and self._repeats(new)
        was, now = self.value(old), self.value(new)
        change = (now - was) / abs(was) if was else float(now != was)
        if self.exact:
            return Difference(
                "same"
                if was == now
                else "different"
                if self._repeats(old) and self._repeats(new)
                else "unknown",
                change,
            )
        if question.metric in _STEADY and abs(change) < question.threshold / 2:
            return Difference("same", change)

        def pair() -> tuple[float, float] | None:
            turn[0] += 1
            if time.monotonic() - self.started > question.budget:
                return None
            order = (old, new) if turn[0] % 2 else (new, old)
            got = {build.slot: self._measure(build) for build in order}
            first, second = got[old.slot], got[new.slot]
            return None if first is None or second is None else (first, second)

        # The search looks many times, so each look takes only a part of the risk.
        risk = (1 - question.policy.confidence) / 2
        return noise.compare(pair, question.threshold, risk, 2 if question.metric in _STEADY else 6)

    def reading(self, build: Candidate) -> Reading:
        values = self.values(build)
        detail = self._why_not.get(build.slot, "") or "it varies from run to run" * (
            self.exact and len(set(values)) > 1
        )
        return Reading(
            build.label, self.value(build) if values else None, len(self.taken[build.slot]), detail
        )

    def tried(self, build: Candidate) -> bool:
        return bool(self.taken[build.slot]) or build.slot in self._why_not
