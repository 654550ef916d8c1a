"""What each fix does on each build, from stock and patched trials of the same revision."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from regtrack.catalog.repro import Repro
from regtrack.model.build import Candidate
from regtrack.model.names import order
from regtrack.model.signatures import judge
from regtrack.model.trial import FixFile, FixResult, Request, Trial, Variant
from regtrack.store.store import Store
from regtrack.support.text import counted
from regtrack.workflows.lab import Lab
from regtrack.workflows.run import Options, run_batch


class Assessment(msgspec.Struct):
    fix: str
    torch: str
    device: str
    verdict: str
    detail: str


class _Pair(NamedTuple):
    repro: Repro
    stock: Trial
    patched: Trial
    status: FixResult

    @property
    def outcomes(self) -> tuple[str, str]:
        return judge(self.stock.failure, self.repro.signature), judge(
            self.patched.failure, self.repro.signature
        )


def _pairs(
    store: Store, repros: Sequence[Repro], fix: FixFile
) -> dict[tuple[str, str], list[_Pair]]:
    """By build and device. A trial with this fix alone is preferred to one with others too."""
    pairs = defaultdict(list)
    for repro in repros:
        trials = [trial for trial in store.history(repro) if trial.revision == repro.revision]
        stock = {(t.build.key, t.asked_device): t for t in trials if not t.variant}
        patched = {
            (trial.build.key, trial.asked_device): (trial, status)
            for trial in sorted(trials, key=lambda trial: -len(trial.details.fixes))
            for status in trial.details.fixes
            if (status.name, status.revision) == (fix.name, fix.revision)
            and "env" not in json.loads(trial.variant)
        }
        for key in stock.keys() & patched.keys():
            pairs[key].append(_Pair(repro, stock[key], *patched[key]))
    return pairs


def _verdict(fix: FixFile, pairs: list[_Pair]) -> tuple[str, str]:
    status = pairs[0].status
    own = {p.repro.name: p.outcomes for p in pairs if fix.name in p.repro.header.fixes}
    broken = [p for p in pairs if p.outcomes[0] == "pass" and p.outcomes[1] in ("bug", "other")]
    uncured = ", ".join(name for name, (was, now) in own.items() if was == "bug" and now != "pass")
    cured = ", ".join(name for name, (was, now) in own.items() if was != "pass" and now == "pass")
    if status.status != "applied":
        if uncured:
            return (
                "stopped working",
                f"{uncured} is still bug, and the fix is {status.status}: {status.reason}",
            )
        return status.status, status.reason
    if broken:
        alone = [p.repro.name for p in broken if p.patched.applied == [fix.name]]
        return (
            ("breaks", ", ".join(alone))
            if alone
            else (
                "may break",
                ", ".join(p.repro.name for p in broken) + ", run with other fixes too",
            )
        )
    others = (
        f"breaks none of {counted(sum(p.outcomes[0] == 'pass' for p in pairs), 'passing repro')}"
    )
    if uncured:
        return "stopped working", f"{uncured} still fails"
    if cured:
        return "cures", f"{cured}; {others}"
    if own and all(was == "pass" for was, _ in own.values()):
        return "not needed", f"it applies, but {', '.join(own)} passes without it"
    return "untested", f"it applies, but no repro that names it shows the bug here; {others}"


def assess(
    store: Store, repros: Sequence[Repro], fixes: Sequence[FixFile], builds: Sequence[str] | None
) -> list[Assessment]:
    rows = []
    for fix in fixes:
        groups = sorted(
            _pairs(store, repros, fix).values(), key=lambda g: order(g[0].stock.build.version)
        )
        for pairs in groups:
            trial = pairs[0].stock
            if builds is None or trial.build.key in builds:
                rows.append(
                    Assessment(
                        fix.name, trial.build.label, trial.asked_device, *_verdict(fix, pairs)
                    )
                )
    return rows


def fill_in(
    lab: Lab, candidate: Candidate, repros: Sequence[Repro], fixes: Sequence[FixFile], device: str
) -> str:
    """Run what `assess` needs and is not stored. Returns the build's key."""
    with lab.provider.use(candidate) as build:
        together = [
            Request(r, device, v) for r in repros for v in (Variant(), Variant(tuple(fixes)))
        ]
        run_batch(lab, [build], together, Options(missing=True))
        # One at a time only where it tells more: a fix's own repro, and whatever broke.
        alone = [
            Request(pair.repro, device, Variant((fix,)))
            for fix in fixes
            for (key, _), pairs in _pairs(lab.store, repros, fix).items()
            for pair in pairs
            if key == build.key and pair.status.status == "applied"
            if fix.name in pair.repro.header.fixes or pair.outcomes[0] == "pass" != pair.outcomes[1]
        ]
        run_batch(lab, [build], alone, Options(missing=True))
        return build.key
