"""Run a bisection and say what its trials amount to."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import msgspec

from regtrack.model.build import Build, Candidate, public
from regtrack.model.results.bisection import Bisection, ErrorChange, Flakiness, Transition, Verdict
from regtrack.model.signatures import Signature, learn
from regtrack.model.trial import Request
from regtrack.search.line import Policy
from regtrack.support.text import counted
from regtrack.workflows.bisect.narrowing import Stage, Stages
from regtrack.workflows.bisect.prober import Bench
from regtrack.workflows.bisect.timeline import Timeline
from regtrack.workflows.lab import Lab


def search_device(lab: Lab, request: Request, newest: Candidate) -> str:
    """One device for the whole search: outcomes on two are not one history."""
    devices = lab.runner.devices
    if request.device == "cpu" or (request.device == "auto" and not devices.present):
        return "cpu"
    with lab.provider.use(newest) as build:
        chosen = devices.choose(build, request.repro, request.device)
        return chosen if devices.count(build) else "cpu"


def _tried(stage: Stage) -> list[Candidate]:
    return [stage.builds[place] for place in sorted(stage.finding.ledger.samples)]


def _error_changes(bench: Bench, stage: Stage) -> list[ErrorChange]:
    ran = [b for b in _tried(stage) if bench.state(b.slot) in ("pass", "bug", "other")]
    changes = []
    for number, (before, after) in enumerate(pairwise(ran), 1):
        was, now = bench.failure(before.slot), bench.failure(after.slot)
        states = bench.state(before.slot), bench.state(after.slot)
        if (
            now is None
            or "other" not in states
            or (was and states == ("other", "other") and learn(was) == learn(now))
        ):
            continue
        # After a pass, a new error is news only if it lasts to the end of the range.
        if was or all(bench.state(build.slot) == "other" for build in ran[number:]):
            signature = learn(now)
            summaries = was.summary() if was else "", now.summary()
            changes.append(
                ErrorChange(
                    before.label, after.label, *summaries, str(signature) if signature else None
                )
            )
    return changes


def _verdict(stages: Stages, transitions: list[Transition]) -> Verdict:
    states = {stages.bench.state(build.slot) for stage in stages.done for build in _tried(stage)}
    if transitions:
        return "transitions"
    if not all(stage.finding.decided for stage in stages.done) or {"pass", "bug"} <= states:
        return "cannot decide"
    if "pass" in states:
        return "does not reproduce"
    return "never passes" if "bug" in states else "no evidence"


def _notes(stages: Stages) -> list[str]:
    notes = []
    for stage in stages.done:
        ledger, builds = stage.finding.ledger, stage.builds
        unseen = " A change that was undone between two of them would not show." * (
            len(ledger.samples) < len(builds)
        )
        kind = "nightly" if stage.noun == "nightly" else "build"
        notes.append(
            f"Sampled {len(ledger.samples)} of the {counted(len(builds), kind)} from"
            f" {builds[0].label} to {builds[-1].label}.{unseen}"
        )
        for place in filter(ledger.disagrees, sorted(ledger.samples)):
            notes.append(
                f"Warm and cold runs disagree on {builds[place].label}; only the cold ones count."
            )
    return list(dict.fromkeys([*stages.timeline.notes, *stages.notes, *notes]))


def _argument(candidate: Candidate) -> str:
    if isinstance(candidate, Build):
        return candidate.overlay_label or candidate.interpreter
    return candidate.version if candidate.index else candidate.url


def bisect(
    lab: Lab,
    request: Request,
    timeline: Timeline,
    policy: Policy,
    signature: Signature | None,
    flags: Sequence[str] = (),
    *,
    shared: bool = False,
    deepen: Callable[[Bench, Policy, Transition], None] | None = None,
) -> Bisection:
    """`flags` go into the command that repeats it. `deepen` takes a transition down to a commit."""
    repro, ends = request.repro, (timeline.main.builds[0], timeline.main.builds[-1])
    request = replace(request, device=search_device(lab, request, ends[1]))
    bench = Bench(lab, request, signature or repro.signature, shared=shared)
    stages = Stages(bench, timeline, replace(policy, batch=max(lab.jobs, 3) if lab.jobs > 1 else 1))
    transitions = stages.run()
    if deepen:
        for transition in transitions:
            deepen(bench, stages.next_policy, transition)
    tried = {build.slot: build for stage in stages.done for build in _tried(stage)}
    used = {
        t.device
        for slot in tried
        for t in bench.trials(slot)
        if bench.state(slot) in ("pass", "bug")
    }
    notes = _notes(stages)
    if request.device == "cuda" and "cpu" in used:
        notes.append("Some trials never touched the GPU, and say nothing about CUDA.")
    flaky = [stage.finding for stage in stages.done if stage.finding.ledger.flaky()]
    words = [
        "regtrack",
        "bisect",
        repro.argument,
        "--start",
        _argument(ends[0]),
        "--end",
        _argument(ends[1]),
    ]
    words += ["--device", request.device, *flags]
    if bench.signature != repro.signature:
        words += ["--signature", str(bench.signature)]
    result = Bisection(
        repro=repro.name,
        revision=repro.revision,
        device="cpu" if used == {"cpu"} else request.device,
        fixes=sorted({name for slot in tried for t in bench.trials(slot) for name in t.applied}),
        signature=str(bench.signature) if bench.signature else None,
        learned=stages.learned,
        start=ends[0].label,
        end=ends[1].label,
        verdict=_verdict(stages, transitions),
        transitions=transitions,
        error_changes=[change for stage in stages.done for change in _error_changes(bench, stage)],
        evidence=[bench.evidence(b.slot, b.label) for b in sorted(tried.values(), key=public)],
        confidence=policy.confidence,
        flaky=Flakiness(*flaky[-1].ledger.rate(), flaky[-1].passes) if flaky else None,
        notes=notes,
        command=shlex.join(words),
    )
    lab.store.add_bisection(repro, request.variant.key, msgspec.to_builtins(result))
    return result
