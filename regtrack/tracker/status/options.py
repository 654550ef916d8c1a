"""The options of `status` and `export`."""

from typing import Annotated, TypedDict

from regtrack.support.flags import Flag
from regtrack.tracker.model.options import Names, Tags


class StatusFilters(TypedDict, total=False):
    """Which rows and columns `status` and `export` show."""

    tags: Tags
    states: Annotated[
        Names | None,
        Flag("Only repros in this state, such as back-again.", "STATE", names=("--state",)),
    ]
    device: str
    torch: Annotated[Names | None, Flag("Only this build, or a range such as 2.10..2.16.", "BUILD")]
    since: Annotated[str | None, Flag("Only what changed after this build.", "BUILD")]
    refresh: Annotated[bool, Flag("First ask GitHub which issues are open.")]
    scripts: Annotated[bool, Flag("Include one-off scripts and patches, and bisections' controls.")]
