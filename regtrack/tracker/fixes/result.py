"""The answers of `fixes`."""

import msgspec

from regtrack.support.outputs import Written


class Fix(msgspec.Struct):
    """One runtime patch, bundled or the user's own."""

    name: str
    revision: str
    summary: str


class Assessment(msgspec.Struct):
    """What one fix does on one build and device."""

    fix: str
    torch: str
    device: str
    verdict: str
    detail: str
    confirmed: bool  # false for a verdict that rests on too few trials


class FixReport(msgspec.Struct):
    """The chosen fixes, and what stored trials say of each."""

    fixes: list[Fix]
    results: list[Assessment]


class ExportedFixes(Written):
    """A file that holds these fixes and needs only torch."""

    fixes: list[str]
