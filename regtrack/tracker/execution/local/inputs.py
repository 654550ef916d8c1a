"""A trial's inputs: the user's files that it read, each with a stamp of its content."""

import os
from collections.abc import Sequence
from contextlib import suppress

from regtrack.tracker.execution.local.reports import RankReport
from regtrack.tracker.model.request import TrialSpec
from regtrack.worker.observe.reads import TOO_MANY, stamp


def _opened_natively(spec: TrialSpec, opened: Sequence[str], started: float) -> dict[str, str]:
    script = spec.request.repro.path
    known = {str(script), *(fix.path for fix in spec.request.variant.fixes)}
    inputs = {}
    for path in set(opened) - known:
        with suppress(OSError, ValueError):
            # One that has changed since is the trial's own output, or another process's file.
            if os.path.isfile(path) and os.stat(path).st_ctime <= started:
                beside = path.startswith(f"{script.parent}/")
                inputs[os.path.relpath(path, script.parent) if beside else path] = stamp(path)
    return inputs


def inputs_of(
    spec: TrialSpec, reports: Sequence[RankReport], opened: Sequence[str] | None, started: float
) -> dict[str, str]:
    """`opened` are the files that the keeper saw opened, or None if it may have missed some."""
    if opened is None:
        inputs = {} if spec.experiment else {"*": TOO_MANY}
    else:
        inputs = _opened_natively(spec, opened, started)
    for report in reports:
        inputs |= report.inputs
    written = {name for report in reports for name in report.written}
    return {name: value for name, value in inputs.items() if name and name not in written}
