"""What is asked of a trial. A TrialSpec is plain data that can cross to another machine."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec

from regtrack.tracker.model.build import Build
from regtrack.tracker.model.header import Oracle
from regtrack.tracker.model.machine import Environment
from regtrack.tracker.model.measurements import ON_REQUEST
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.variables import is_setting


@dataclass(frozen=True)
class FixFile:
    """A fix, as far as the tool knows it without importing it."""

    name: str
    revision: str
    summary: str
    path: str | None = None  # None for a bundled fix


@dataclass(frozen=True)
class Variant:
    """How a trial departs from stock. It is part of the trial's identity."""

    fixes: tuple[FixFile, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    named: bool = False  # the fixes were asked for by name, so each must be compatible
    oracles: tuple[Oracle, ...] = ()
    args: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    forced: tuple[str, ...] = ()  # exact versions, laid over whatever torch asks for
    plain: bool = False  # `python FILE`, with no hook
    gpu_arch: str = ""  # of a simulated GPU, unless it is the usual one

    @property
    def is_stock(self) -> bool:
        """Whether its findings are about torch as it is. An oracle only looks."""
        return not replace(self, oracles=()).key

    @property
    def key(self) -> str:
        parts = {
            "fixes": {fix.name: fix.revision for fix in self.fixes},
            "env": self.env,
            "oracle": sorted(set(self.oracles)),
            "args": self.args,
            "with": sorted({*self.packages, *self.forced}),
            "control": bool(self.forced),
            "plain": self.plain,
            "gpu_arch": self.gpu_arch,
        }
        used = {name: part for name, part in parts.items() if part}
        return json.dumps(used, sort_keys=True) if used else ""


def is_control(key: str) -> bool:
    """Whether a stored variant is a bisection's own, with another build's version of a package."""
    return bool(key) and "control" in json.loads(key)


def _described(name: str, value: str) -> str:
    return f"{name}={value}" if is_setting(name) else f"{name}=***"


def describe_variant(key: str) -> str:
    parts = json.loads(key or "{}")
    fixes = list(parts.get("fixes", ()))
    words = []
    if fixes:
        words.append(f"fix {fixes[0]}" if len(fixes) == 1 else "fixes")
    words += [_described(name, value) for name, value in parts.get("env", {}).items()]
    if "oracle" in parts:
        words.append(f"oracle {'+'.join(parts['oracle'])}")
    words += parts.get("with", ())
    if "gpu_arch" in parts:
        words.append(parts["gpu_arch"])
    if "plain" in parts:
        words.append("plain")
    if "args" in parts:
        words += ["--", *parts["args"]]
    return " ".join(words)


class Override(msgspec.Struct, frozen=True, omit_defaults=True):
    """Changes to the script's own calls of torch.compile and torch.export."""

    off: bool = False  # compile and export nothing
    compile: dict[str, Any] = {}
    export: dict[str, Any] = {}
    no_aoti: bool = False  # run an exported program as it is
    config: dict[str, Any] = {}  # such as "_dynamo.config.capture_scalar_outputs"
    subsystem: tuple[str, str, int] | None = None  # backend, name, how many uses stay on


class Instruments(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an experiment adds to a trial. The trial then comes back with an Observation."""

    profile: bool = False
    cover: dict[str, list[tuple[int, int]]] = {}  # by file, the spans whose lines are noted
    grafts: tuple[dict[str, Any], ...] = ()
    override: Override | None = None
    record: bool = False  # the script is marked up to report its values
    capture: bool = False  # graphs and generated code
    locate: bool = False  # the first operator with a wrong value; the trial ends there
    resolve: tuple[tuple[str, str], ...] = ()  # modules, and names that must resolve in them
    hasty: bool = False  # skip torch's teardown
    seed: int | None = None  # that of an earlier trial, so as to draw the same inputs
    sources: dict[str, str] = {}  # by file, what to import in its place
    rivals: dict[str, tuple[str, str]] | None = None  # by file: marked as it is, and edited
    patterns: bool | None = None  # whether a parent sets up Inductor's; None goes by the script


@dataclass(frozen=True)
class Request:
    """A trial, on whatever build."""

    repro: Repro
    device: str = "auto"
    variant: Variant = field(default_factory=Variant)
    cold: bool = False
    keep: bool = False
    timeout: float | None = None  # in place of the usual one
    measure: tuple[str, ...] = ()
    instruments: Instruments | None = None
    once: bool = False  # the command runs the script no more often than the user would by hand

    @property
    def plain(self) -> bool:
        return self.variant.plain

    def with_header(self, **keys: Any) -> "Request":
        header = msgspec.structs.replace(self.repro.header, **keys)
        return replace(self, repro=replace(self.repro, header=header))

    def with_source(self, source: str) -> "Request":
        return replace(self, repro=replace(self.repro, source=source))

    def without_oracles(self) -> "Request":
        return replace(self, variant=replace(self.variant, oracles=())).with_header(oracle=())

    def as_plain(self) -> "Request":
        """The same script under plain Python, which has no oracle and takes no measurement."""
        variant = replace(self.variant, plain=True, oracles=())
        return replace(self, variant=variant, cold=True, measure=(), instruments=None)

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.variant.args or self.repro.header.args

    @property
    def oracles(self) -> list[Oracle]:
        return sorted({*self.repro.header.oracle, *self.variant.oracles})

    @property
    def measured(self) -> list[str]:
        return [name for name in ON_REQUEST if name in (*self.measure, *self.repro.header.limits)]


# `watch` runs uncontained, but stops before it would run a file that is marked unreviewed.
Containment = Literal["sandbox", "watch", "trust"]


@dataclass(frozen=True)
class TrialSpec:
    """A request with all choices made: the build, the device, the limits and the sandbox."""

    request: Request
    build: Build
    device: str
    timeout: float
    memory: int
    environment: Environment
    layer: str = ""  # a folder of further packages
    containment: Containment = "watch"
    readable: tuple[str, ...] = ()  # in the sandbox, besides the script and the build
    granted: tuple[str, ...] = ()  # the folders of --allow-write
    read_only: bool = False  # bubblewrap is to guard a trial that needs no sandbox
    why_cold: str = ""
    patterns: bool = False  # it may start from a parent that has set up Inductor's patterns
    experiment: bool = False  # it will not be stored, so even the sandbox may be warm
