"""The options of `reduce`."""

from typing import Annotated

from regtrack.support.flags import Flag
from regtrack.tracker.model.options import (
    Names,
    OneBuild,
    Place,
    TrialOptions,
    budget_flag,
    output_flag,
)


class ReduceOptions(TrialOptions, total=False):
    """The keywords of `reduce`."""

    torch: OneBuild
    good: Annotated[
        Names | None,
        Flag("A build on which it must keep passing. [default: from stored results]", "BUILD"),
    ]
    budget: Annotated[float, budget_flag(600)]
    output: Annotated[Place | None, output_flag("FILE", "[default: NAME_reduced.py]")]
    as_test: Annotated[bool, Flag("Write it as a test method for PyTorch's own suite.")]
    as_guard: Annotated[bool, Flag("Write it as a pytest test that needs no regtrack.")]
