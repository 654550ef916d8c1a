"""What is recorded of a trial."""

import json
import time

import msgspec

from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import is_transient, judge
from regtrack.tracker.model.machine import Environment, Machine
from regtrack.tracker.model.measurements import Measurements
from regtrack.tracker.model.observation import Location, Observation
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import TrialSpec
from regtrack.tracker.model.sample import Sample
from regtrack.tracker.model.signatures import Signature
from regtrack.worker.protocol import VERSION as WORKER_VERSION

# One of the script's calls of compile or export: "api", and the options that it gave.
Use = dict[str, str | bool | None]


class FixResult(msgspec.Struct, frozen=True):
    """What became of one fix in a trial."""

    name: str
    status: str  # applied, not needed or incompatible
    reason: str
    revision: str


class BuildInfo(msgspec.Struct, frozen=True):
    """What is stored of the build that a trial ran on."""

    key: str
    version: str
    channel: str
    overlay: str
    python: str
    git: str | None
    cuda: str | None
    triton: str | None

    @classmethod
    def of(cls, build: Build) -> "BuildInfo":
        facts = build.facts
        about = (facts.python, facts.git, facts.cuda, facts.triton)
        return cls(build.key, build.version, build.channel, build.overlay_label, *about)

    @property
    def is_stock(self) -> bool:
        """Whether it is torch as it was built, with no patch or commit laid over it."""
        return not self.overlay

    @property
    def label(self) -> str:
        return f"{self.version} + {self.overlay}" if self.overlay else self.version


class Details(msgspec.Struct, frozen=True, omit_defaults=True):
    """The facts of a trial that no query selects by."""

    device_name: str = ""
    torch_version: str = ""  # as the trial really loaded it
    torch_file: str = ""
    seed: int | None = None
    why_cold: str = ""
    fixes: tuple[FixResult, ...] = ()
    env: dict[str, str] = {}  # what it inherited from the machine
    kept: str = ""
    notes: tuple[str, ...] = ()  # what the oracles and the runner of tests did
    rounding: str = ""  # for a report of a difference: how far it was from eager all the same
    worker: int = 0  # its version
    hooks: dict[str, str] = {}  # each that it used: installed, absent or failed
    uses: tuple[Use, ...] = ()  # only under an override
    location: Location | None = None  # only where it was asked for
    unreviewed: str = ""  # the file at which it was stopped; such a trial is never stored


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    """One run of a repro on one build and device. Its outcome is derived from `failure`."""

    id: int = 0
    repro: str
    revision: str
    build: BuildInfo
    variant: str
    asked_device: str
    device: str
    started: float
    duration: float
    mode: str  # warm, cold, sandbox, plain, or none when a need was unmet
    failure: Failure | None
    details: Details
    machine: Machine = Machine()
    environment: Environment = Environment()
    inputs: dict[str, str] = {}  # files that it read, relative to the script where they lie beside
    measurements: Measurements = Measurements()
    observed: Observation | None = None  # only of experiments

    @classmethod
    def of(cls, spec: TrialSpec, machine: Machine, failure: Failure | None) -> "Trial":
        """As it stands when nothing has run."""
        return cls(
            repro=spec.request.repro.name,
            revision=spec.request.repro.revision,
            build=BuildInfo.of(spec.build),
            variant=spec.request.variant.key,
            asked_device=spec.device,
            device=spec.device,
            started=time.time(),
            duration=0,
            mode="none",
            failure=failure,
            details=Details(worker=WORKER_VERSION),
            machine=machine,
            environment=spec.environment,
        )

    @property
    def is_stock(self) -> bool:
        """Whether it ran the repro as written, on torch as it was built."""
        return self.build.is_stock and not self.variant

    @property
    def is_outdated(self) -> bool:
        """Whether an older worker observed it, which may have missed something."""
        return self.details.worker < WORKER_VERSION

    def unchecked(self, repro: Repro) -> bool:
        """Whether it passed without having checked anything."""
        passed = judge(self.failure, repro.signature) == "pass"
        has_oracle = "oracle" in json.loads(self.variant or "{}")
        return passed and not has_oracle and repro.checks_nothing

    def sample(self, signature: Signature | None) -> Sample:
        transient = bool(self.failure and is_transient(self.failure))
        cold = self.mode != "warm"
        outcome = judge(self.failure, signature)
        return Sample(outcome, cold, self.machine.key, transient, self.is_outdated)

    @property
    def applied(self) -> list[str]:
        return [fix.name for fix in self.details.fixes if fix.status == "applied"]
