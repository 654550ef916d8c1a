"""Searches over made-up histories, for the tests and the benchmarks alike."""

import json
from pathlib import Path

from regtrack.tracker.bisect import noise
from regtrack.tracker.bisect.line import Line, Policy, search
from regtrack.tracker.bisect.steps import StepSearch
from regtrack.tracker.model.sample import Sample

BUILDS = 60
NOISE = Path(__file__).with_name("noise.json")  # `python -m benchmarks.metrics record` writes it


def one_by_one(probe):
    """A line's probe, from one that runs some trials of a single position."""
    return lambda counts, cold: {place: probe(place, n, cold) for place, n in counts.items()}


def flaky_search(chance, rate):
    """Whether one search was right, wrong or gave no answer, and how many trials it took."""
    edge, fixed = chance.randrange(1, BUILDS), chance.random() < 0.5

    def probe(place, count, cold):
        odds = rate * ((place >= edge) != fixed)
        return [Sample("bug" if chance.random() < odds else "pass", cold) for _ in range(count)]

    found = search(Line(BUILDS, one_by_one(probe)), Policy())
    placed = [(boundary.before, boundary.after) for boundary in found.boundaries]
    verdict = "right" if placed == [(edge - 1, edge)] else "wrong" if placed else "no answer"
    return verdict, sum(map(len, found.ledger.samples.values()))


def noisy_search(chance, change):
    """The same for a time that grows by `change`. Recorded times are replayed in short runs."""
    times, edge, taken, run = json.loads(NOISE.read_text()), chance.randrange(1, BUILDS), [], []

    def measure(place):
        if not run:
            start = chance.randrange(len(times) - 8)
            run.extend(times[start : start + 8])
        taken.append(run.pop() * (1 + change * (place >= edge)))
        return taken[-1]

    def compare(old, new):
        return noise.compare(lambda: (measure(old), measure(new)), 0.1, 0.025)

    found = StepSearch(lambda place: True, compare, noisy=True).run(BUILDS)
    placed = [*found.steps, *found.gradual]
    right = placed == [(edge - 1, edge)] * bool(change)
    return "right" if right else "wrong" if placed else "no answer", len(taken)
