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
from regtrack.tracker.evidence import cures, odds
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
    """One repro's trials on one build, without a fix and with it."""

    repro: Repro
    without_fix: list[Trial]
    with_fix: list[Trial]
    status: FixResult
    outcomes: tuple[str, str]

    @property
    def stock(self) -> Trial:
        return self.without_fix[-1]

    @property
    def patched(self) -> Trial:
        return self.with_fix[-1]

    @property
    def owed(self) -> cures.Owed:
        return cures.owed(self.without_fix, self.with_fix, self.repro.signature)


class _Verdict(NamedTuple):
    """What a fix does on one build, in a word and in a sentence, and the pairs that show it."""

    word: str
    detail: str
    rests_on: Sequence[_Pair] = ()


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
                pairs[key].append(_Pair(repro, cells[stock], cells[cell], status, outcomes))
    return pairs


def _is_about(fix: FixFile, pair: _Pair) -> bool:
    """Whether the repro is one that the fix is for: by its header, or since the fix cures it."""
    cured_alone = pair.outcomes == ("bug", "pass") and pair.patched.applied == [fix.name]
    return cured_alone or fix.name in pair.repro.header.fixes


def _names(pairs: Sequence[_Pair]) -> str:
    return ", ".join(pair.repro.name for pair in pairs)


def _verdict(fix: FixFile, pairs: list[_Pair]) -> _Verdict:
    status = pairs[0].status
    own = [pair for pair in pairs if _is_about(fix, pair)]
    broken = [pair for pair in pairs if pair.outcomes in (("pass", "bug"), ("pass", "other"))]
    cured = [pair for pair in own if pair.outcomes == ("bug", "pass")]
    uncured = [pair for pair in own if pair.outcomes[0] == "bug" and pair not in cured]
    if status.status != "applied" and uncured:
        why = f"{_names(uncured)} is still bug, and the fix is {status.status}: {status.reason}"
        return _Verdict("stopped working", why, uncured)
    if status.status != "applied":
        return _Verdict(status.status, status.reason)
    if alone := [pair for pair in broken if pair.patched.applied == [fix.name]]:
        return _Verdict("breaks", _names(alone), alone)
    if broken:
        return _Verdict("may break", f"{_names(broken)}, run with other fixes too", broken)
    if uncured:
        return _Verdict("stopped working", f"{_names(uncured)} still fails", uncured)
    passing = sum(pair.outcomes[0] == "pass" for pair in pairs)
    others = f"breaks none of {counted(passing, 'passing repro')}"
    if cured:
        return _Verdict("cures", f"{_names(cured)}; {others}", cured)
    if own and all(pair.outcomes[0] == "pass" for pair in own):
        return _Verdict("not needed", f"it applies, but {_names(own)} passes without it", own)
    return _Verdict(
        "untested", f"it applies, but no repro that names it shows the bug here; {others}"
    )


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
                for fix in fixes:
                    _confirm(bench, build, stock, fix)
                keys.add(build.key)
    rows = []
    for fix in fixes:
        groups = _pairs(bench.store, repros, fix).values()
        for pairs in sorted(groups, key=lambda group: order(group[0].stock.build.version)):
            build_info = pairs[0].stock.build
            ran_on = pairs[0].stock.asked_device
            if not builds or build_info.key in keys:
                word, detail, rests_on = _verdict(fix, pairs)
                confirmed = not any(any(pair.owed) for pair in rests_on)
                rows.append(Assessment(fix.name, build_info.label, ran_on, word, detail, confirmed))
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


def _owed(bench: Bench, build: Build, stock: Sequence[Request], fix: FixFile) -> list[Request]:
    """The trials that the fix's verdicts on this build lack. A flaky bug gets only some of them."""
    devices = {request.repro.name: bench.trials.device_for(build, request) for request in stock}
    requests = []
    for (key, device), pairs in _pairs(bench.store, [each.repro for each in stock], fix).items():
        for pair in _verdict(fix, pairs).rests_on:
            if key != build.key or device != devices[pair.repro.name]:
                continue
            for variant, count in zip((Variant(), Variant((fix,))), pair.owed, strict=True):
                request = Request(pair.repro, device, variant, cold=True)
                requests += [request] * min(count, odds.PASSES_IF_UNSEEN)
    return requests


def _confirm(bench: Bench, build: Build, stock: Sequence[Request], fix: FixFile) -> None:
    """Twice at most, since the first trials may turn the verdict into another."""
    for _ in range(2):
        requests = _owed(bench, build, stock, fix)
        if not requests:
            return
        bench.progress.say(f"Confirming what {fix.name} does on {build.label}")
        list(bench.trials.run(build, requests))
