"""The options of `hunt`."""

from typing import Annotated

from regtrack.support.flags import Flag
from regtrack.tracker.model.options import (
    Names,
    OneBuild,
    Patch,
    Place,
    TrialOptions,
    budget_flag,
    output_flag,
)


class HuntOptions(TrialOptions, total=False):
    """The keywords of `hunt`."""

    torch: OneBuild
    good: Annotated[Place | None, Flag("Report only what passes on this build.", "BUILD")]
    ops: Annotated[Names | None, Flag("Only this operator of op_db.", "NAME", names=("--op",))]
    patch: Patch
    budget: Annotated[float, budget_flag(1800)]
    seed: Annotated[int, Flag("The same seed gives the same programs.", "N", 0)]
    output: Annotated[Place | None, output_flag("FOLDER", "[default: hunt]")]
