"""The options of `compare`."""

from typing import Annotated

from regtrack.support.flags import Flag
from regtrack.tracker.model.options import Names, Place, Repo, TrialOptions, budget_flag


class CompareOptions(TrialOptions, total=False):
    """The keywords of `compare`, beside `torch`."""

    metrics: Annotated[
        Names | None,
        Flag("Measure only this. A count takes one trial a build.", "NAME", names=("--metric",)),
    ]
    budget: Annotated[float | None, budget_flag()]
    trace: Annotated[Place | None, Flag("Keep a TORCH_TRACE log of each, for tlparse.", "FOLDER")]
    repo: Repo
