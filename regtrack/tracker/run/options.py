"""The options of `run` and `exec`."""

from typing import Annotated

from regtrack.support.flags import Flag
from regtrack.tracker.model.options import (
    All,
    Builds,
    Names,
    OneBuild,
    Patch,
    Repo,
    Revert,
    Tags,
    TrialOptions,
)


class RunOptions(TrialOptions, total=False):
    """The keywords of `run`."""

    all: All
    tags: Tags
    torch: Builds
    compare_fixes: Annotated[bool, Flag("Run stock and patched side by side.")]
    patch: Patch
    revert: Revert
    measure: Annotated[
        Names | None,
        Flag("Also take compile-calls, compile-time, time, memory or gpu-memory.", "METRIC"),
    ]
    keep: Annotated[bool, Flag("Keep the working folder and generated code.")]
    plain: Annotated[bool, Flag("Run `python FILE` with no hook, and go by its exit status.")]
    repeat: Annotated[int, Flag("Run N times, to find flakiness.", "N", 1, least=1, most=10000)]
    missing: Annotated[bool, Flag("Only what has no stored result.")]
    shard: Annotated[str | None, Flag("Only this machine's share.", "I/N")]
    check: Annotated[bool, Flag("Exit 1 if one that should pass does not.")]
    git_bisect: Annotated[bool, Flag("Exit 0, 1 or 125, for `git bisect run`.")]
    repo: Repo


class ExecOptions(TrialOptions, total=False):
    """The keywords of `exec`."""

    torch: OneBuild
    patch: Patch
    revert: Revert
    repo: Repo
