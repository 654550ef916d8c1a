"""The results of one `run`, for a terminal."""

from collections import Counter, defaultdict

from regtrack.support.text import counted, one_line
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.measurements import in_words
from regtrack.tracker.run.result import Batch, Result


def _cell(results: list[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return (
        ", ".join(f"{n} {outcome}" for outcome, n in counts.items())
        if len(results) > 1
        else "".join(counts)
    )


def _build(result: Result) -> str:
    return f"{result.torch} + {result.patch}" if result.patch else result.torch


def batch_table(batch: Batch) -> tuple[list[str], list[list[str]]]:
    """One row for each repro and build, with stock and patched outcomes side by side."""
    variants = list(dict.fromkeys(result.variant for result in batch.results))
    patched = any(result.fix_status for result in batch.results)
    groups: dict[tuple[str, ...], list[Result]] = defaultdict(list)
    for result in batch.results:
        groups[result.repro, result.revision, _build(result), result.device].append(result)
    rows = []
    for (repro, _, build, device), results in groups.items():
        row = [repro, build, device]
        for variant in variants:
            row.append(_cell([result for result in results if result.variant == variant]))
        if patched:
            row.append(", ".join(results[-1].fixes) or "none needed")
        shown = next((result for result in reversed(results) if result.failure), results[-1])
        failure = shown.failure or ("(the script checks nothing)" if shown.unchecked else "")
        rows.append([*row, str(shown.trial), one_line(failure, 100)])
    base = "patch alone" if any(result.patch for result in batch.results) else "stock"
    head = ["repro", "torch", "device"]
    head += [variant or base for variant in variants] if len(variants) > 1 else ["outcome"]
    if patched:
        head.append("applied")
    return [*head, "trial", "failure"], rows


def batch_notes(batch: Batch) -> list[str]:
    notes = [
        f"{f.repro} is flaky on {f.torch}: it failed in {f.failures} of {f.trials} trials"
        f" ({f.failures / f.trials:.0%})."
        for f in batch.flaky
    ]
    notes += [
        f"{d.repro} is {d.warm} warm but {d.cold} cold on {d.torch}; the cold runs count."
        " It is flaky, or needs `cold = true` in its header."
        for d in batch.disagreements
    ]
    variants = {result.variant for result in batch.results}
    if len(variants) == 1 and "=" in (variant := variants.pop()):  # several head their columns
        notes.append(f"Ran with {variant}.")
    if any(result.wants_gpu and result.device != Device.CUDA_SIM for result in batch.results):
        notes.append("What needs a GPU may run with --device cuda-sim.")
    for result in batch.results:
        for metric in result.measured:
            value = in_words(metric, result.metrics.get(metric))
            notes.append(
                f"Trial {result.trial}, {result.repro} on {_build(result)}: {metric} {value}"
            )
        if result.device == Device.CUDA_SIM and result.wrong_value:
            notes.append(
                f"The wrong value of {result.repro} was seen only in simulation."
                " Confirm it with --device cuda on a GPU."
            )
        if result.unchecked:
            notes.append(
                f"{result.repro} checks nothing, so its pass shows only that it ran."
                " Try --oracle eager, caught or logged."
            )
        notes += [
            f"{result.repro} on {_build(result)}: {one_line(note, 300)}." for note in result.notes
        ]
        if result.kept:
            notes.append(f"Kept the folder of trial {result.trial}: {result.kept}")
        if result.check == "failed":
            notes.append(
                f"Check failed: {result.repro} should pass on {_build(result)}, but is"
                f" {result.outcome}."
            )
        elif result.check == "news":
            notes.append(
                f"News: {result.repro} unexpectedly passes on {_build(result)}."
                " That it is fixed is unconfirmed."
            )
    if batch.already_stored:
        notes.append(f"Left out {counted(batch.already_stored, 'trial')} with a stored result.")
    return list(dict.fromkeys(notes))
