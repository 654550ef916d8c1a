"""The options that several commands share."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict, cast

from regtrack.support.flags import Flag

Place = str | os.PathLike[str]  # a name or a path
Names = Place | Sequence[Place]

All = Annotated[bool, Flag("Every repro in the repro folders.")]
Tags = Annotated[Names | None, Flag("Only repros with this tag.", "TAG", names=("--tag",))]
_BUILDS = "2.12.1, 2.12, 2026-06-12, nightly, stable, a path, a range such as 2.10..2.16"
Builds = Annotated[Names | None, Flag(f"{_BUILDS}, or installed. May be repeated.", "BUILD")]
OneBuild = Annotated[Place | None, Flag("The build to use.", "BUILD")]
Start = Annotated[Place | None, Flag("The older end.", "BUILD")]
End = Annotated[Place | None, Flag("The newer end.", "BUILD")]
Repo = Annotated[Place | None, Flag("A clone of PyTorch. It is only read.", "PYTORCH_CHECKOUT")]
Patch = Annotated[
    Place | None, Flag("Lay a diff over the build. - is standard input.", "FILE.diff|pr:N")
]
Revert = Annotated[Place | None, Flag("Take a change out of the build.", "pr:N|FILE.diff")]
Yes = Annotated[bool, Flag("Accept the packages that a script imports.", names=("--yes", "-y"))]
_METRICS = "graphs, graph-breaks, recompiles, kernels, compile-calls, compile-time, time, memory"
Metric = Annotated[
    str | None, Flag(f"{_METRICS}, gpu-memory, or a number that the script reports.", "NAME")
]


def budget_flag(default: int | None = None) -> Flag:
    return Flag("The time that it may take.", "SECONDS", default, least=1)


def output_flag(metavar: str, about: str, default: str | None = None) -> Flag:
    return Flag(about, metavar, default, ("--output", "-o"))


class TrialOptions(TypedDict, total=False):
    """How trials are run. Every method that runs them takes these."""

    device: str  # auto, cpu, cuda or cuda-sim
    gpu_arch: str | None  # of cuda-sim
    fixes: bool | Sequence[str]  # True is every fix that the build needs
    env: Mapping[str, str]
    oracles: Sequence[str]
    packages: Sequence[str]  # as --with
    args: Sequence[str]  # in place of the header's
    cold: bool
    signature: str | None  # any, TYPE or TYPE:REGEX


def trial_part(options: TrialOptions) -> TrialOptions:
    """Without the options of one command, so that another can take them."""
    shared = {key: value for key, value in options.items() if key in TrialOptions.__annotations__}
    return cast(TrialOptions, shared)


def words(given: Names | None) -> list[str]:
    """One name, several or none, as a list of strings."""
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(item) for item in given or ()]


def word(given: Place | None) -> str | None:
    return os.fspath(given) if given else None
