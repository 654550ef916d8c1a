"""What a claim about a fix rests on: one repro's trials on one build, without it and with it."""

from collections.abc import Sequence
from typing import NamedTuple

from regtrack.tracker.evidence import odds
from regtrack.tracker.evidence.ledger import Ledger, Standard
from regtrack.tracker.evidence.plain import counting
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import Trial

_STOCK = 0
_PATCHED = 1


class Owed(NamedTuple):
    """The trials in new processes that each side still lacks. With none, the claim is confirmed."""

    stock: int
    patched: int


def owed(stock: Sequence[Trial], patched: Sequence[Trial], signature: Signature | None) -> Owed:
    """A cure or a breakage is held to what a transition between two builds is.

    Where both sides pass, the claim is that the build lacks the bug. Where neither does, it is
    that the fix leaves the failure. Only the machine of the last patched trial counts.
    """
    samples = {
        side: [trial.sample(signature) for trial in counting(trials, signature)]
        for side, trials in ((_STOCK, stock), (_PATCHED, patched))
    }
    ledger = Ledger(samples, patched[-1].machine.key, Standard())
    was = ledger.state(_STOCK)
    now = ledger.state(_PATCHED)
    if was == now == "pass":
        return Owed(max(odds.PASSES_IF_UNSEEN - ledger.proofs(_STOCK, cold=True), 0), 0)
    if {was, now} == {"pass", "bug"}:
        return Owed(ledger.owed(_STOCK), ledger.owed(_PATCHED))
    is_witnessed = any(each.cold and each.outcome == now for each in samples[_PATCHED])
    return Owed(ledger.owed(_STOCK) if was == "pass" else 0, 0 if is_witnessed else 1)
