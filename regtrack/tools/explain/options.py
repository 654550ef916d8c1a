"""The options of `explain`."""

from typing import Annotated

from regtrack.tracker.model.options import (
    End,
    Metric,
    Place,
    Repo,
    Start,
    TrialOptions,
    budget_flag,
    output_flag,
)


class ExplainOptions(TrialOptions, total=False):
    """The keywords of `explain`."""

    start: Start
    end: End
    repo: Repo
    metric: Metric
    budget: Annotated[float | None, budget_flag()]
    output: Annotated[Place | None, output_flag("FILE.diff", "Where to save the patch.")]
