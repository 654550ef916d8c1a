"""What each fix does on each build, from stock and patched trials of the same revision."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from regtrack.catalog.inputs import unchanged
from regtrack.model.build import Build
from regtrack.model.names import order
from regtrack.model.repro import Repro
from regtrack.model.request import FixFile, Request, Variant
from regtrack.model.results.fixes import Assessment
from regtrack.model.trial import FixResult, Trial
from regtrack.model.verdict import settle
from regtrack.store.store import Store
from regtrack.support.text import counted


class _Pair(NamedTuple):
    repro: Repro
    stock: Trial
    patched: Trial
    status: FixResult
    outcomes: tuple[str, str]


def _pairs(
    store: Store, repros: Sequence[Repro], fix: FixFile
) -> dict[tuple[str, str], list[_Pair]]:
    """By build and device. A trial with this fix alone is preferred to one with others too."""
    pairs = defaultdict(list)
    for repro in repros:
        holds = unchanged(repro, store.source, to_show=True)
        cells: dict[tuple[str, str, str], list[Trial]] = defaultdict(list)
        for trial in store.history(repro):
            if trial.revision == repro.revision and holds(trial.inputs):
                cells[trial.build.key, trial.asked_device, trial.variant].append(trial)
        verdicts = {
            cell: settle([t.sample(repro.signature) for t in ran]).outcome
            for cell, ran in cells.items()
        }
        patched = {
            cell[:2]: (cell, status)
            for cell in sorted(cells, key=lambda cell: -len(cells[cell][-1].details.fixes))
            for status in cells[cell][-1].details.fixes
            if (status.name, status.revision) == (fix.name, fix.revision)
            and [*json.loads(cell[2])] == ["fixes"]
        }
        for key, (cell, status) in patched.items():
            if (stock := (*key, "")) in cells:
                outcomes = verdicts[stock], verdicts[cell]
                pairs[key].append(_Pair(repro, cells[stock][-1], cells[cell][-1], status, outcomes))
    return pairs


def _verdict(fix: FixFile, pairs: list[_Pair]) -> tuple[str, str]:
    status = pairs[0].status
    own = {p.repro.name: p.outcomes for p in pairs if fix.name in p.repro.header.fixes}
    broken = [p for p in pairs if p.outcomes[0] == "pass" and p.outcomes[1] in ("bug", "other")]
    uncured = ", ".join(name for name, (was, now) in own.items() if was == "bug" and now != "pass")
    cured = ", ".join(name for name, (was, now) in own.items() if was == "bug" and now == "pass")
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
    run_missing: Callable[[Build, list[Request]], object],
    store: Store,
    build: Build,
    stock: Sequence[Request],
    fixes: Sequence[FixFile],
) -> None:
    """Run what `assess` needs and is not stored."""
    run_missing(
        build, [replace(r, variant=v) for r in stock for v in (Variant(), Variant(tuple(fixes)))]
    )
    # One at a time only where it tells more: a fix's own repro, and whatever broke.
    alone = [
        Request(pair.repro, stock[0].device, Variant((fix,)))
        for fix in fixes
        for (key, _), pairs in _pairs(store, [request.repro for request in stock], fix).items()
        for pair in pairs
        if key == build.key and pair.status.status == "applied"
        if fix.name in pair.repro.header.fixes or pair.outcomes[0] == "pass" != pair.outcomes[1]
    ]
    run_missing(build, alone)
