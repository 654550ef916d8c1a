"""The options of `triage`."""

from typing import Annotated

from regtrack.tracker.model.options import (
    End,
    Place,
    Repo,
    Start,
    TrialOptions,
    Yes,
    budget_flag,
    output_flag,
)


class TriageOptions(TrialOptions, total=False):
    """The keywords of `triage`."""

    start: Start
    end: End
    budget: Annotated[float, budget_flag(1800)]
    output: Annotated[Place | None, output_flag("FOLDER", "[default: triage-NAME]")]
    yes: Yes
    repo: Repo
