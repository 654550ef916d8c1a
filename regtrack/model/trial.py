"""What is asked of a trial, and what is recorded of it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from regtrack.catalog.repro import Repro
from regtrack.model.build import Build
from regtrack.model.failures import Failure


@dataclass(frozen=True)
class FixFile:
    name: str
    revision: str
    summary: str
    path: str | None = None  # None for a bundled fix


@dataclass(frozen=True)
class Variant:
    """How a trial departs from stock. It is part of the trial's identity."""

    fixes: tuple[FixFile, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    named: bool = False  # the fixes were asked for by name, so each must be compatible

    @property
    def key(self) -> str:
        parts = {"fixes": {fix.name: fix.revision for fix in self.fixes}, "env": dict(self.env)}
        used = {name: part for name, part in parts.items() if part}
        return json.dumps(used, sort_keys=True) if used else ""


def describe_variant(key: str) -> str:
    parts = json.loads(key or "{}")
    fixes = list(parts.get("fixes", ()))
    words = [f"fix {fixes[0]}" if len(fixes) == 1 else "fixes"] if fixes else []
    return " ".join([*words, *(f"{name}={value}" for name, value in parts.get("env", {}).items())])


@dataclass(frozen=True)
class Request:
    repro: Repro
    device: str = "auto"
    variant: Variant = field(default_factory=Variant)
    cold: bool = False
    keep: bool = False
    timeout: float | None = None  # in place of the usual one
    observe: Mapping[str, Any] | None = None  # for `explain`; such a trial is not stored


class FixResult(msgspec.Struct, frozen=True):
    name: str
    status: str  # applied, not needed or incompatible
    reason: str
    revision: str


class BuildInfo(msgspec.Struct, frozen=True):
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
    def label(self) -> str:
        return f"{self.version} + {self.overlay}" if self.overlay else self.version


class Details(msgspec.Struct, frozen=True, omit_defaults=True):
    device_name: str = ""
    torch_version: str = ""  # as the trial really loaded it
    torch_file: str = ""
    seed: int | None = None
    why_cold: str = ""
    fixes: tuple[FixResult, ...] = ()
    env: dict[str, str] = {}  # what it inherited from the machine
    kept: str = ""


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    id: int = 0
    repro: str
    revision: str
    build: BuildInfo
    variant: str
    asked_device: str
    device: str
    started: float
    duration: float
    mode: str  # warm, cold, sandbox, or none when a need was unmet
    failure: Failure | None
    details: Details
    observed: Any = None

    @property
    def applied(self) -> list[str]:
        return [fix.name for fix in self.details.fixes if fix.status == "applied"]
