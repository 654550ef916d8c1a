"""Plain trials: what they can stand for, and telling a bug from a failure that a hook caused."""

from collections.abc import Callable
from dataclasses import replace

from regtrack.model.devices import Device
from regtrack.model.request import Request
from regtrack.model.verdict import State
from regtrack.support.errors import ToolError

# A flaky bug shows in so many hooked runs and in none of as many plain ones at most once in 1,000.
RUNS_TO_BLAME_HOOKS = 5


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
