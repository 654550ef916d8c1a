"""`bisect --metric`: each build at which a number changed, down to nightlies and commits."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from regtrack.bisection.bisect import on_one_device
from regtrack.bisection.commits import commit_of, commits_between
from regtrack.bisection.conclusion import argument_of, command
from regtrack.bisection.gauge import Gauge, Question
from regtrack.bisection.narrowing import side_of
from regtrack.bisection.prober import Prober
from regtrack.bisection.timeline import Timeline
from regtrack.builds.overlay import discard
from regtrack.model.build import Build, Candidate, public
from regtrack.model.machine import differing
from regtrack.model.measurements import COUNTS, OF_COMPILING, ON_REQUEST
from regtrack.model.results.bisection import Culprit
from regtrack.model.results.metrics import MetricHistory, Step
from regtrack.model.sourcetree import is_packaged, needs_rebuild
from regtrack.search.noise import Difference
from regtrack.search.steps import StepSearch
from regtrack.support.errors import InputError
from regtrack.trials.finder import Finder, at_commit

__all__ = ["Question", "bisect_metric"]


@dataclass
class _History:
    gauge: Gauge
    timeline: Timeline
    seen: dict[str, Candidate] = field(default_factory=dict)
    unknown: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gradual: bool = False

    def _step(self, builds: Sequence[Candidate], low: int, high: int, found: Difference) -> Step:
        gauge, metric, both = self.gauge, self.gauge.question.metric, (builds[low], builds[high])
        trials = [gauge.taken[build.slot][-1] for build in both]
        was, now = map(gauge.value, both)
        step = Step(
            kind="regressed" if found.change > 0 else "improved",
            metric=metric,
            before=both[0].label,
            after=both[1].label,
            was=was,
            # Samples from different moments do not compare, so a noisy value goes by the pairs.
            now=was + abs(was) * found.change if found.interval and was else now,
            untested=[build.label for build in builds[low + 1 : high]],
            interval=found.interval,
            sides=(side_of(both[0], trials[0].build.git), side_of(both[1], trials[1].build.git)),
            differing=differing(*(trial.environment.versions for trial in trials)),
        )
        graphs = [trial.measurements.graphs for trial in trials]
        if graphs.count(0) == 1 and (metric in OF_COMPILING or graphs[1] == 0):
            step.kind = "changed"
            idle = both[graphs.index(0)].label
            step.reason = (
                f"Nothing is compiled on {idle}: graphs go from {graphs[0]} to {graphs[1]}."
            )
        elif metric not in (*COUNTS, *ON_REQUEST):
            step.kind, step.reason = "changed", "Whether more is better is the script's to say."
        return step

    def search(
        self, builds: Sequence[Candidate], landmarks: Sequence[int] = ()
    ) -> dict[tuple[int, int], Step]:
        gauge = self.gauge
        marks = range(len(builds)) if gauge.question.policy.scan else landmarks
        found = StepSearch(
            lambda n: gauge.measurable(builds[n]),
            lambda a, b: gauge.compare(builds[a], builds[b]),
            gauge.question.metric not in COUNTS,
        ).run(len(builds), marks)
        self.seen |= {build.slot: build for build in builds if gauge.tried(build)}
        self.unknown += [(builds[a].label, builds[b].label) for a, b in found.unknown]
        self.gradual = self.gradual or bool(found.gradual)
        self.notes += [
            f"It changes from {builds[a].label} to {builds[b].label},"
            " but no one step reaches the threshold."
            for a, b in found.gradual
        ]
        return {
            pair: self._step(builds, *pair, difference)
            for pair, difference in sorted(found.steps.items())
        }

    def _by_nightlies(self, step: Step, before: Candidate, after: Candidate) -> list[Step]:
        why = self.timeline.no_nightlies
        window = [] if why else self.timeline.nightlies_between(before, after)
        found = [*self.search(window).values()] if len(window) >= 2 else []
        if not any(each.kind == step.kind for each in found):
            self.notes.append(
                f"Nightlies could not narrow {step.before} to {step.after}:"
                f" {why or 'those that can be had do not show the change'}."
            )
            return [step]
        for each in found:
            each.releases = step.before, step.after
        return found

    def run(self) -> list[Step]:
        main = self.timeline.main
        found = self.search(main.builds, main.landmarks or ())
        if main.landmarks is None:
            return [*found.values()]
        return [
            each
            for (a, b), step in found.items()
            for each in self._by_nightlies(step, main.builds[a], main.builds[b])
        ]


def _commit(gauge: Gauge, finder: Finder, step: Step) -> Culprit:
    """By laying each commit's Python tree over the newer build's binaries."""
    checkout = finder.checkout
    assert checkout
    first, last = (
        checkout.on_main(side.git, label)
        for side, label in zip(step.sides, (step.before, step.after), strict=True)
    )
    entries = commits_between(checkout, first, last)
    python = [entry for entry in entries if any(map(is_packaged, entry.files))]
    shas, builds = [first, *(entry.sha for entry in python)], dict[int, Build]()
    with finder.provider.use(finder.side(step.sides[1])) as base, ExitStack() as stack:

        def measurable(place: int) -> bool:
            if place not in builds:
                builds[place] = at_commit(checkout, base, shas[place])
                stack.callback(discard, builds[place])
            return gauge.measurable(builds[place])

        search = StepSearch(
            measurable, lambda a, b: gauge.compare(builds[a], builds[b]), not gauge.exact
        )
        found = search.run(len(shas)).steps if measurable(0) and measurable(len(shas) - 1) else {}
    if alike := {pair: d for pair, d in found.items() if (d.change > 0) == (step.now > step.was)}:
        low, high = max(alike, key=lambda pair: abs(alike[pair].change))
        commits = [commit_of(checkout, entry) for entry in python[low:high]]
        if len(commits) == 1:
            return Culprit(commits[0], [], f"Found by laying Python trees over {base.version}.")
        return Culprit(
            None, commits, "The binaries cannot run a stretch of commits. It is one of these:"
        )
    compiled = [
        commit_of(checkout, entry) for entry in entries if any(map(needs_rebuild, entry.files))
    ]
    return Culprit(
        None,
        compiled,
        "Python trees alone do not show the change. These change compiled code or the Triton pin:",
    )


def bisect_metric(
    prober: Prober, finder: Finder, timeline: Timeline, question: Question, flags: Sequence[str]
) -> MetricHistory:
    builds = timeline.main.builds
    prober = replace(prober, request=on_one_device(prober.trials, finder, prober.request, builds))
    history = _History(gauge := Gauge(prober, question), timeline)
    steps = history.run()
    for step in steps if finder.checkout else ():
        try:
            step.culprit = _commit(gauge, finder, step)
        except InputError as error:
            step.culprit = Culprit(None, [], str(error), mend=error.tip)
    readings = [gauge.reading(build) for build in sorted(history.seen.values(), key=public)]
    measured = sum(reading.value is not None for reading in readings)
    sampled = (
        f"Sampled {len(readings)} builds. A change that was undone between two of them would"
        " not show."
    )
    words = [
        "--metric",
        question.metric,
        "--start",
        argument_of(builds[0]),
        "--end",
        argument_of(builds[-1]),
    ]
    words += [
        "--device",
        prober.request.device,
        *["--threshold", f"{question.threshold * 100:g}%"] * (not gauge.exact),
    ]
    return MetricHistory(
        repro=prober.request.repro.name,
        metric=question.metric,
        device=prober.request.device,
        start=builds[0].label,
        end=builds[-1].label,
        threshold=None if gauge.exact else question.threshold,
        confidence=question.policy.confidence,
        verdict="transitions"
        if steps
        else "no evidence"
        if measured < 2
        else "unknown"
        if history.unknown or history.gradual
        else "steady",
        transitions=steps,
        unknown=history.unknown,
        evidence=readings,
        notes=[*timeline.notes, *history.notes, sampled],
        command=command(prober, [*words, *flags]),
    )
