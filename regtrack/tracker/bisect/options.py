"""The options of `bisect`."""

from typing import Annotated

from regtrack.support.flags import Flag
from regtrack.tracker.evidence.odds import CONFIDENCE
from regtrack.tracker.model.options import (
    All,
    End,
    Metric,
    OneBuild,
    Repo,
    Start,
    Tags,
    TrialOptions,
)


class SearchOptions(TrialOptions, total=False):
    """The keywords of `bisect` that leave the type of its answer as it is."""

    start: Start
    end: End
    repo: Repo
    threshold: Annotated[
        float | str, Flag("With --metric: the smallest change of interest.", "10%", 0.1)
    ]
    budget: Annotated[
        float | None,
        Flag("For each repro. [default: none; with --metric 3600]", "SECONDS", least=1),
    ]
    package: Annotated[str | None, Flag("Search this package's releases, on one --torch.", "NAME")]
    torch: OneBuild
    confidence: Annotated[float, Flag("How sure a boundary must be.", "P", CONFIDENCE)]
    repeat: Annotated[
        int, Flag("Passes before any build counts as passing.", "N", 1, least=1, most=10000)
    ]
    max_repeat: Annotated[
        int, Flag("Trials of one build before giving up.", "N", 100, least=1, most=10000)
    ]
    scan: Annotated[bool, Flag("Try every build in the range.")]


class BisectOptions(SearchOptions, total=False):
    """The keywords of `bisect`."""

    all: All
    tags: Tags
    metric: Metric
