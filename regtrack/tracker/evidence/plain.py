"""Plain trials: what they can stand for, and telling a bug from a failure that a hook caused."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from regtrack.support.errors import ToolError
from regtrack.tracker.evidence import odds
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.sample import State
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

RUNS_TO_BLAME_HOOKS = odds.confirmations(0.999)  # blaming them ends the command


def why_not_plain(request: Request) -> str:
    """What the request needs that plain Python cannot give, or an empty string."""
    header = request.repro.header
    needs = {
        "fixes": request.variant.fixes,
        "a simulated GPU": request.device == Device.CUDA_SIM,
        "pytest": request.repro.test,
        "measurements": header.limits or request.measure,
    }
    return next((name for name, needed in needs.items() if needed), "")


def confirms(plain: Trial, hooked: Sequence[Trial], signature: Signature | None) -> bool:
    """A plain trial counts if it shows the bug, or passes where hooked ones do."""
    outcome = judge(plain.failure, signature)
    others = {judge(trial.failure, signature) for trial in hooked}
    return outcome == "bug" or (outcome == "pass" and others == {"pass"})


def counting(trials: Sequence[Trial], signature: Signature | None) -> list[Trial]:
    """Of one build's trials, those that are evidence. An unmet need may be met by now."""
    hooked = [trial for trial in trials if trial.mode not in ("none", "plain")]
    plain = [trial for trial in trials if trial.mode == "plain" and hooked]
    return hooked + [trial for trial in plain if confirms(trial, hooked, signature)]


def proofs(request: Request, count: int) -> list[Request]:
    """The trials that show a cure: new processes, one of them plain if the request allows."""
    requests = [replace(request, cold=True)] * count
    if not why_not_plain(request):
        requests[0] = request.as_plain()
    return requests


def blame_hooks(request: Request, build: str, outcome_of: Callable[[Request], State]) -> None:
    """For a bug that a plain trial did not show. Raises if only hooked trials ever show it."""
    hooked = replace(request, cold=True)
    for each, unchanged in ((hooked.as_plain(), "pass"), (hooked, "bug")):
        if any(outcome_of(each) != unchanged for _ in range(RUNS_TO_BLAME_HOOKS)):
            return
    cause = (
        f"{request.repro.name} fails on torch {build} whenever regtrack watches it, and never"
        f" under plain Python ({RUNS_TO_BLAME_HOOKS} runs of each). One of its hooks causes that."
    )
    raise ToolError(cause, "This is regtrack's fault, not torch's. Please report it.")
