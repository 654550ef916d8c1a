"""From the trials of a batch to the results of `run`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.evidence import gate
from regtrack.tracker.evidence.batch import Batcher, BatchOptions, Tried
from regtrack.tracker.evidence.verdict import settle
from regtrack.tracker.model.build import Candidate
from regtrack.tracker.model.dependence import data_dependence
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import decide, wants_gpu
from regtrack.tracker.model.request import Request, describe_variant
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.suites import by_test
from regtrack.tracker.model.trial import Trial
from regtrack.tracker.run.result import Batch, Disagreement, Flaky, Result, TestResult, Unusable


def _hooked_objection(batcher: Batcher, request: Request, plain: Trial) -> str:
    """Why a plain exit 0 is no pass: it cannot see what made other trials skip or fail."""
    if request.oracles:
        return f"it exits 0, but its bug shows only with --oracle {','.join(request.oracles)}"
    hooked = replace(request, variant=replace(request.variant, plain=False))
    for trial in reversed(batcher.history(hooked, plain)):
        outcome, why = decide(trial.failure, batcher.signature(request))
        same = trial.build.key == plain.build.key and trial.inputs.items() <= plain.inputs.items()
        if same and why and outcome in ("bug", "skip"):
            return f"it exits 0, but trial {trial.id} was {outcome}: {why.summary()}"
    return ""


def tests_of(trial: Trial, signature: Signature | None) -> list[TestResult]:
    results = []
    for name, failure in by_test(trial.failure).items():
        outcome, why = decide(failure, signature)
        results.append(TestResult(name, outcome, why.summary() if why else None))
    return results


def _result(batcher: Batcher, request: Request, trial: Trial) -> Result:
    outcome, why = decide(trial.failure, batcher.signature(request))
    if (
        request.plain
        and outcome == "pass"
        and (doubt := _hooked_objection(batcher, request, trial))
    ):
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
        tests=tests_of(trial, batcher.signature(request)),
        data_dependence=data_dependence(why),
    )


def _add(batch: Batch, batcher: Batcher, tried: Tried) -> None:
    request, trials, is_stored = tried
    signature = batcher.signature(request)
    samples = [trial.sample(signature) for trial in trials]
    verdict = settle(samples)
    is_repeated = batcher.options.repeat > 1 and not is_stored
    shown = trials if is_repeated else [trials[verdict.shown or 0]]
    results = [_result(batcher, request, trial) for trial in shown]
    if batcher.options.check:
        history = batcher.history(request, shown[0])
        first_run = math.inf if is_stored else min(trial.id for trial in trials)
        earlier = [each for each in history if each.id < first_run and each.id != shown[0].id]
        for trial, result in zip(shown, results, strict=True):
            result.check = gate.check(request.repro, trial, signature, earlier)
    if is_stored:  # it must still get through the gate
        batch.already_stored += 1
        results[0].stored = True
        batch.results += [result for result in results if result.check == "failed"]
        return
    batch.results += results
    name = trials[0].repro
    version = trials[0].build.version
    if verdict.overruled and not is_repeated:
        batch.disagreements.append(Disagreement(name, version, samples[0].outcome, verdict.outcome))
    failures = sum(samples[number].outcome in ("bug", "other") for number in verdict.counted)
    if verdict.passes and failures:
        batch.flaky.append(Flaky(name, version, results[0].variant, failures, len(trials)))


def run_batch(
    bench: Bench, builds: Sequence[Candidate], requests: Sequence[Request], options: BatchOptions
) -> Batch:
    batcher = Batcher(bench.trials, bench.provider, bench.progress, options)
    batch = Batch()
    for tried in batcher.run(builds, requests):
        _add(batch, batcher, tried)
    batch.unusable = [Unusable(*each) for each in batcher.unusable.items()]
    return batch
