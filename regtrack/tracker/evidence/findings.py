"""The stored answers that still hold for a repro as it is now."""

from collections.abc import Iterator, Mapping

import msgspec

from regtrack.tracker.catalog.inputs import unchanged
from regtrack.tracker.model.bisection import Bisection
from regtrack.tracker.model.findings import Findings, Function
from regtrack.tracker.model.judging import is_settled
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.store.store import Store


def current_bisections(
    store: Store, repro: Repro, signature: Signature | None
) -> Iterator[Bisection]:
    """Newest first. Without a signature, those that were given none."""
    holds = unchanged(repro, to_show=True)
    for stored in store.bisections(repro):
        found = msgspec.convert(stored, Bisection)
        same = found.signature == (str(signature) if signature else None)
        if not is_settled(signature):
            same = same or found.learned
        if same and holds(found.inputs):
            yield found


def findings_of(store: Store, repros: Mapping[int, Repro]) -> dict[int, Findings]:
    """By the number of each repro. A later answer takes the place of an earlier one."""
    found: dict[int, Findings] = {}
    for number, revision, kind, result in store.findings():
        repro = repros.get(number)
        if repro is None or revision != repro.revision:
            continue
        if result["asked"] != (str(repro.signature) if repro.signature else None):
            continue
        if not unchanged(repro, to_show=True)(result["inputs"]):
            continue
        ours = found.setdefault(number, Findings())
        answer = result["answer"]
        if kind == "ablate" and answer["layer"]:
            ours.layer = answer["layer"]
            ours.workarounds = answer["workarounds"]
        elif kind == "workaround" and answer["workarounds"]:
            ours.workarounds = [each["summary"] for each in answer["workarounds"]]
        elif kind == "reduce" and answer["confirmed"]:
            ours.reduced = answer["source"]
        elif kind == "explain" and answer["proven"]:
            ours.culprit = msgspec.convert(answer["functions"], list[Function])
    return found
