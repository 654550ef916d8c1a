"""The options of `vet`."""

from typing import Annotated

from regtrack.tracker.model.options import (
    OneBuild,
    Patch,
    Place,
    TrialOptions,
    budget_flag,
    output_flag,
)


class VetOptions(TrialOptions, total=False):
    """The keywords of `vet`. It takes either `patch` or some `fixes` by name."""

    torch: OneBuild
    patch: Patch
    budget: Annotated[float, budget_flag(900)]
    output: Annotated[Place | None, output_flag("FOLDER", "[default: vet-NAME]")]
