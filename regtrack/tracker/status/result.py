"""The answer of `status`."""

import msgspec

from regtrack.tracker.model.findings import Findings


class StateChange(msgspec.Struct):
    """Two builds between which a repro's outcome changed."""

    before: str
    after: str
    was: str
    now: str


class PatchedOutcomes(msgspec.Struct):
    """A repro's outcomes with fixes, a patch or another departure from stock torch."""

    variant: str = msgspec.field(name="with")
    outcomes: dict[str, str]


class ReproState(msgspec.Struct):
    """One repro on one device. docs/status.md defines each state and flag."""

    repro: str
    argument: str
    title: str
    tags: tuple[str, ...]
    device: str
    revision: str
    state: str
    headline: str
    confirmed: bool  # false for a transition or a cure that rests on too few trials
    ran: bool
    unchecked: bool
    after: str | None
    findings: Findings
    since: str | None
    newest: str | None
    detail: str
    issue: str | None
    issue_state: str | None
    flag: str | None
    signature: str | None
    failure: str | None
    changes: list[StateChange]
    outcomes: dict[str, str]  # by build
    patched: list[PatchedOutcomes]


class StatusReport(msgspec.Struct, kw_only=True):
    """The state of every repro that was asked about."""

    schema: int = 1
    builds: list[str]
    broke: list[str]
    ran_on_newest: int
    scripts_left_out: int
    duplicates: list[list[str]]
    repros: list[ReproState]
