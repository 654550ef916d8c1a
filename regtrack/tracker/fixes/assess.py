"""What each fix does on each build, from stock and patched trials of the same revision."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from regtrack.support.text import counted
from regtrack.tracker.bench.bench import Bench
from regtrack.tracker.bench.repros import Selection
from regtrack.tracker.catalog.fixset import select_fixes
from regtrack.tracker.catalog.inputs import unchanged
from regtrack.tracker.evidence.batch import Batcher, BatchOptions
from regtrack.tracker.evidence.verdict import settle
from regtrack.tracker.fixes.result import Assessment, Fix, FixReport
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.names import order
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import FixFile, Request, Variant
from regtrack.tracker.model.trial import FixResult, Trial
from regtrack.tracker.store.store import Store


class _Pair(NamedTuple):
    """One repro's latest trials on one build, without a fix and with it."""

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
        holds = unchanged(repro, to_show=True)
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


def _is_about(fix: FixFile, pair: _Pair) -> bool:
    """Whether the repro is one that the fix is for: by its header, or since the fix cures it."""
    cured_alone = pair.outcomes == ("bug", "pass") and pair.patched.applied == [fix.name]
    return cured_alone or fix.name in pair.repro.header.fixes


def _verdict(fix: FixFile, pairs: list[_Pair]) -> tuple[str, str]:
    """What the fix does on one build, in a word and in a sentence."""
    status = pairs[0].status
    is_own = [pair for pair in pairs if _is_about(fix, pair)]
    own = {pair.repro.name: pair.outcomes for pair in is_own}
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
        if alone:
            return "breaks", ", ".join(alone)
        return "may break", f"{', '.join(p.repro.name for p in broken)}, run with other fixes too"
    passing = sum(pair.outcomes[0] == "pass" for pair in pairs)
    others = f"breaks none of {counted(passing, 'passing repro')}"
    if uncured:
        return "stopped working", f"{uncured} still fails"
    if cured:
        return "cures", f"{cured}; {others}"
    if own and all(was == "pass" for was, _ in own.values()):
        return "not needed", f"it applies, but {', '.join(own)} passes without it"
    return "untested", f"it applies, but no repro that names it shows the bug here; {others}"


def assess(
    bench: Bench, names: Sequence[str], builds: Sequence[str], tags: Sequence[str], device: str
) -> FixReport:
    """Without `builds`, it goes by all that is stored."""
    fixes = select_fixes(bench.settings.fixes, names)
    repros = bench.repros.choose(Selection(tags=tags, everything=True))
    keys = set()
    if builds:
        stock = bench.requests.of(repros, {"device": device}, builds)
        for candidate in bench.resolver.many(builds):
            with bench.provider.use(candidate) as build:
                _fill_in(bench, build, stock, fixes)
                keys.add(build.key)
    rows = []
    for fix in fixes:
        groups = _pairs(bench.store, repros, fix).values()
        for pairs in sorted(groups, key=lambda group: order(group[0].stock.build.version)):
            build_info = pairs[0].stock.build
            ran_on = pairs[0].stock.asked_device
            if not builds or build_info.key in keys:
                rows.append(Assessment(fix.name, build_info.label, ran_on, *_verdict(fix, pairs)))
    return FixReport([Fix(fix.name, fix.revision, fix.summary) for fix in fixes], rows)


def _run_missing(bench: Bench, build: Build, requests: Sequence[Request]) -> None:
    batcher = Batcher(bench.trials, bench.provider, bench.progress, BatchOptions(missing=True))
    batcher.run([build], requests)


def _fill_in(
    bench: Bench, build: Build, stock: Sequence[Request], fixes: Sequence[FixFile]
) -> None:
    """Each repro with no fix and with all. Then one fix at a time, where that tells more."""
    variants = Variant(), Variant(tuple(fixes))
    _run_missing(bench, build, [replace(r, variant=each) for r in stock for each in variants])
    alone = []
    for fix in fixes:
        groups = _pairs(bench.store, [request.repro for request in stock], fix)
        for pair in chain.from_iterable(groups.values()):
            applied = pair.stock.build.key == build.key and pair.status.status == "applied"
            was, now = pair.outcomes
            broke = was == "pass" and now != "pass"
            unexplained = (was, now) == ("bug", "pass") and len(pair.patched.applied) > 1
            if applied and (broke or unexplained or fix.name in pair.repro.header.fixes):
                alone.append(Request(pair.repro, stock[0].device, Variant((fix,))))
    _run_missing(bench, build, alone)
