"""What the `torch_bug` marker of pytest makes of a test's ending."""

from typing import Literal

from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.header import Header, expected_outcome
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.signatures import ANY, parse_signature

# With the words for pytest. `leave` lets the test end as it did.
Action = tuple[Literal["leave", "xfail", "fail"], str]


def expected(header: Header, device: str, version: str) -> str:
    """A repro that names no versions is of a bug that is not known to be fixed."""
    outcomes = (expected_outcome(header, each, version) for each in (device, *header.affected))
    return next(filter(None, outcomes), "bug")


def action_for(
    known: Repro | None,
    affected: str | None,
    signature: str | None,
    version: str,
    device: str,
    chain: tuple[Link, ...],
) -> Action:
    """The first three are the marker's arguments. `chain` is empty if the test passed."""
    header = known.header if known else Header()
    if affected:
        header = Header(affected={"cpu": affected})
    if expected(header, device, version) != "bug":
        return "leave", ""
    if not chain:
        return "fail", "[XPASS(strict)] The torch bug is gone on this version. Update the marker."
    wanted = known.signature if known and not signature else None
    failure = Failure("exception", chain=chain)
    if judge(failure, wanted or parse_signature(signature or ANY)) == "bug":
        return "xfail", f"known torch bug: {failure.summary()}"
    return "leave", ""
