"""The options of `ablate`."""

from typing import Annotated

from regtrack.tracker.model.options import OneBuild, TrialOptions, budget_flag


class AblateOptions(TrialOptions, total=False):
    """The keywords of `ablate`."""

    torch: OneBuild
    budget: Annotated[float | None, budget_flag()]
