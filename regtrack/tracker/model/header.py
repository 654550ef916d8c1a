"""The keys of a repro's header, and what it expects of a build."""

import re
from typing import Annotated, Any, Literal

import msgspec

from regtrack.tracker.model.failures import Outcome
from regtrack.tracker.model.signatures import HANG, Signature, make_signature

Device = Literal["cpu", "cuda"]
MeasuredOn = Literal["cpu", "cuda", "cuda-sim"]
Oracle = Literal["eager", "caught", "logged"]
ORACLES: tuple[Oracle, ...] = ("eager", "caught", "logged")
SymptomName = Literal["error", "wrong-value", "hang", "crash", "slowdown"]
Ranges = str | tuple[str, ...]

MAX_RANKS = 64
ENV_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
GPU_NEED = re.compile(r"gpus\s*>?=\s*([1-9][0-9]{0,3})")


class _Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of the header. An unknown key in it is an error."""


class SignatureTable(_Table, frozen=True):
    """A signature, in the form that a header gives it."""

    type: str = ""
    message: str = ""
    signal: str = ""
    hang: bool = False

    @classmethod
    def of(cls, signature: Signature) -> "SignatureTable":
        return cls(signature.type, signature.message)

    def parsed(self) -> Signature:
        return make_signature(HANG if self.hang else self.signal or self.type, self.message)


class Reported(_Table, frozen=True):
    """The version and the device on which the reporter saw the bug."""

    torch: str = ""
    device: Device | None = None
    scripts: int = 1  # how many the report has. This repro is one of them


class Header(_Table, frozen=True):
    """The `[tool.regtrack]` table of a repro. docs/repros.md describes each key."""

    version: int | str = 1
    title: str = ""
    issue: str = ""
    issue_state: Literal["open", "closed"] | None = None
    tags: tuple[str, ...] = ()
    note: str = ""
    warnings: tuple[str, ...] = ()  # from `import`: what may keep the reported bug from showing
    devices: Annotated[tuple[Device, ...], msgspec.Meta(min_length=1)] = ("cpu", "cuda")
    needs: tuple[str, ...] = ()
    ranks: Annotated[int, msgspec.Meta(ge=1, le=MAX_RANKS)] | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=7 * 86400)] | None = None
    cold: bool = False
    reviewed: bool = True
    fixes: tuple[str, ...] = ()
    oracle: tuple[Oracle, ...] = ()
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    limits: dict[str, float] = {}  # going over one is the bug
    affected: dict[MeasuredOn, Ranges] = {}
    fails_otherwise: dict[MeasuredOn, Ranges] = {}
    reported: Reported | None = None
    symptom: SymptomName | None = None  # only a failure of this kind is the bug
    signature: SignatureTable | None = None


def range_texts(ranges: Ranges) -> list[str]:
    texts = [ranges] if isinstance(ranges, str) else ranges
    return [text for text in texts if text]


def names_nightlies(header: Header, device: str) -> bool:
    tables: list[dict[Any, Ranges]] = [header.affected, header.fails_otherwise]
    return any("dev" in text for table in tables for text in range_texts(table.get(device, ())))


def expected_outcome(header: Header, device: str, version: str) -> Outcome | None:
    """What the header expects of this version, or None when it does not say."""
    from packaging.specifiers import SpecifierSet

    from regtrack.tracker.model.names import order

    if device not in header.affected:
        return None

    def on(release: str) -> Outcome:
        def within(table: dict[Any, Ranges]) -> bool:
            ranges = map(SpecifierSet, range_texts(table.get(device, ())))
            return any(each.contains(release, prereleases=True) for each in ranges)

        if within(header.affected):
            return "bug"
        return "other" if within(header.fails_otherwise) else "pass"

    parsed = order(version)
    if names_nightlies(header, device):
        return on(parsed.public)
    expected = on(parsed.base_version)
    # A nightly lies between two releases, and a change may fall on either side of it.
    if parsed.is_prerelease and expected != on(f"{parsed.major}.{max(parsed.minor - 1, 0)}.99"):
        return None
    return expected
