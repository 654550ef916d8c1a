"""What workflows ask of whatever runs their trials."""

from collections.abc import Generator, Sequence
from typing import NamedTuple, Protocol

from regtrack.tracker.model.build import Build
from regtrack.tracker.model.machine import TrialHost
from regtrack.tracker.model.request import TrialSpec
from regtrack.tracker.model.trial import Trial


class Finished(NamedTuple):
    """A trial that has ended, with its place among those asked for, and its output."""

    number: int  # the place of its spec
    trial: Trial
    log: str


class Executor(Protocol):
    """Runs trials somewhere: on this machine, or on a cluster."""

    @property
    def site(self) -> TrialHost: ...

    @property
    def width(self) -> int:
        """How many trials can run at once."""

    @property
    def workers(self) -> int:
        """How many builds can be tried at once."""

    def leases(self, gpus_each: int) -> int:
        """How many trials that each need so many GPUs can hold them at once."""

    def gpus(self, build: Build) -> int:
        """How many GPUs this build can really use."""

    def run(self, specs: Sequence[TrialSpec]) -> Generator[Finished, None, None]:
        """Yield trials as they end. Closing the generator ends those still running."""

    def cool(self) -> None:
        """Let go of the builds, so that they can be evicted."""

    def close(self) -> None: ...
