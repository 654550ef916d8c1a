"""The options of `workaround`."""

from typing import Annotated

from regtrack.tracker.model.options import OneBuild, TrialOptions, budget_flag


class WorkaroundOptions(TrialOptions, total=False):
    """The keywords of `workaround`."""

    torch: OneBuild
    budget: Annotated[float, budget_flag(900)]
