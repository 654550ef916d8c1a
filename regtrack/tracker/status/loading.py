"""Put the status together from the database and the repro files as they are now."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from regtrack.support.errors import InputError, did_you_mean
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.header import read_header
from regtrack.tracker.catalog.inputs import unchanged
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.comments.ownership import site_of
from regtrack.tracker.evidence import cures
from regtrack.tracker.evidence.findings import findings_of
from regtrack.tracker.evidence.history import (
    BUG,
    FLAKY,
    NOT_RUN,
    OTHER,
    PASS,
    SKIP,
    Column,
    History,
)
from regtrack.tracker.evidence.standing import standing_of
from regtrack.tracker.model.dependence import data_dependence
from regtrack.tracker.model.findings import Findings
from regtrack.tracker.model.header import Header, expected_outcome
from regtrack.tracker.model.judging import decide, is_settled, judge, lacks_api
from regtrack.tracker.model.machine import Environment, differing
from regtrack.tracker.model.names import order
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import is_control
from regtrack.tracker.model.signatures import learn
from regtrack.tracker.model.trial import Trial
from regtrack.tracker.status.cells import Cells
from regtrack.tracker.status.columns import column_since, columns_of, select_columns
from regtrack.tracker.status.table import (
    CLOSED_BUT_FAILING,
    FAILING,
    OPEN_BUT_FIXED,
    OPEN_BUT_PASSING,
    SHOWN_STATES,
    STATES,
    Row,
    Status,
    Track,
)
from regtrack.tracker.store.series import Series, StoredRepro, column_of, failures, read_all
from regtrack.tracker.store.store import Store

_FAR_FUTURE = "99.0"  # a version after all fixes that a header knows of


@dataclass(frozen=True)
class Filters:
    """Which repros, devices and builds the status is to show."""

    names: Sequence[str] = ()
    tags: Sequence[str] = ()
    states: Sequence[str] = ()
    device: str | None = None
    builds: Sequence[str] = ()
    since: str | None = None
    scripts: bool = False  # one-off scripts too, and the controls of bisections
    patches: bool = True  # trials with a patch or a commit laid over the build


class _Entry(NamedTuple):
    """A stored repro, with its file and that file's revision as they are now."""

    stored: StoredRepro
    repro: Repro
    revision: str


def _current(stored: StoredRepro, catalog: Catalog) -> tuple[Repro, str]:
    """The repro and its revision: from its file, or as it was stored if that cannot be read."""
    stem, _, test = stored.name.partition("::")
    path = Path(stored.origin) if stored.origin else catalog.paths.get(stem)
    try:
        if path:
            repro = load_repro(path, test, listed=not stored.origin)
            return repro, stored.revision if repro.source == stored.source else repro.revision
    except InputError:
        pass
    try:
        header, dependencies = read_header(stored.source, stored.name)
    except InputError:
        header = Header()
        dependencies = ()
    listed = not stored.origin
    repro = Repro(
        stored.name, path or Path(stem), stored.source, header, dependencies, test, listed
    )
    return repro, stored.revision


def _require(kind: str, wanted: Sequence[str], known: set[str]) -> None:
    for word in sorted(set(wanted) - known):
        tip = did_you_mean(word, known) or f"There are: {', '.join(sorted(known)[:20]) or 'none'}."
        raise InputError(f"No stored result has the {kind} {word!r}.", tip)


def _wanted_states(words: Sequence[str]) -> set[str]:
    wanted = {" ".join(word.lower().replace("_", "-").split("-")) for word in words}
    for word in sorted(wanted - set(SHOWN_STATES)):
        tip = did_you_mean(word, STATES) or f"The states are {', '.join(STATES)}."
        raise InputError(f"There is no state called {word!r}.", tip)
    return wanted


def _chosen(stored: list[StoredRepro], catalog: Catalog, filters: Filters) -> list[_Entry]:
    if filters.names:
        known = {item.name for item in stored}
        files = {n: catalog.find(n) for n in filters.names if n not in known}
        _require("repro", [repro.name for repro in files.values()], known)
        exact = {(repro.name, repro.origin) for repro in files.values()}

        def is_named(item: StoredRepro) -> bool:
            return item.name in filters.names or (item.name, item.origin) in exact

        paths = {s.origin or s.path for s in stored if "::" not in s.name and is_named(s)}
        stored = [s for s in stored if is_named(s) or ("::" in s.name and s.origin in paths)]
    repros = [_Entry(item, *_current(item, catalog)) for item in stored]
    tags = [tag.lower() for tag in filters.tags]
    _require("tag", tags, {tag for _, repro, _ in repros for tag in repro.header.tags})
    return [item for item in repros if not tags or set(tags) & set(item.repro.header.tags)]


def _trials_of(store: Store, line: Track, place: int) -> list[Trial]:
    return store.numbered(line.repeats.get(place) or [line.trials[place]])


def _qualify(row: Row, store: Store) -> None:
    """Add what lies outside the standing: an edit, the report's device, and a fix that cures it."""
    reported = row.repro.header.reported
    if row.edited:
        row.state = "stale"
        row.detail = "edited since its last run"
    elif row.state == "not reproduced":
        row.is_expected = _is_expected(row)
        if row.is_expected and row.newest is not None:
            row.detail += ", as its header expects"
        if reported and reported.device not in (None, row.device):
            row.detail += f"; it was reported on {reported.device}, which this says nothing about"
    elif row.newest is not None and row.standing.is_live and row.state != "flaky":
        for patched in row.patched:
            cured = patched.fixes_only and patched.cells[row.newest] == PASS
            if cured and (applied := store.trial(patched.trials[row.newest]).applied):
                build = row.standing.label(row.newest)
                row.state = "cured"
                row.detail = f"bug on {build}, pass with {', '.join(applied)}"
                before = _trials_of(store, row.stock, row.newest)
                after = _trials_of(store, patched, row.newest)
                row.is_cure_confirmed = not any(cures.owed(before, after, row.repro.signature))
                if row.is_cure_confirmed:
                    return


def _is_closed_too_soon(row: Row) -> bool:
    """For a row that fails. On an old build that is no news, and says nothing of a newer one."""
    if row.issue_state != "closed" or not row.is_current or row.newest is None:
        return False
    header = row.repro.header
    version = str(row.standing.history.columns[row.newest].version)
    is_known = expected_outcome(header, row.device, version) in ("bug", "other")
    return not (is_known and expected_outcome(header, row.device, _FAR_FUTURE) == "pass")


def _is_expected(row: Row) -> bool:
    """For a row that has only passed: whether its header says that those builds lack the bug."""
    ran = zip(row.standing.history.columns, row.stock.cells, strict=True)
    passed = [column.version for column, cell in ran if cell == PASS]
    # The first and the last of each version's many nightlies speak for those between.
    firsts = {version.release: version for version in reversed(passed)}
    lasts = {version.release: version for version in passed}
    ends = {*firsts.values(), *lasts.values()}
    return all(expected_outcome(row.repro.header, row.device, str(v)) == "pass" for v in ends)


def _add_failures(rows: list[Row], store: Store) -> None:
    """The newest failure of each row, and for a script without a signature the one it shows."""

    def newest(row: Row, *codes: str) -> int:
        place = max(map(row.stock.cells.rfind, codes))
        return row.stock.trials[place] if place >= 0 else 0

    wanted = [
        (newest(r, BUG, FLAKY, OTHER) or newest(r, SKIP), newest(r, BUG, FLAKY)) for r in rows
    ]
    found = dict(failures(store, {number for pair in wanted for number in pair}))
    for row, (last, bug) in zip(rows, wanted, strict=True):
        newest_failure, shown = (decide(found.get(n), row.repro.signature)[1] for n in (last, bug))
        row.failure = newest_failure.summary() if newest_failure else ""
        row.error = str((shown and learn(shown)) or "")
        row.signature = str(row.repro.signature) if is_settled(row.repro.signature) else row.error
        fails_otherwise = row.newest is not None and row.stock.cells[row.newest] == OTHER
        crashes = fails_otherwise and not row.edited and judge(found.get(last), None) == "bug"
        if crashes and _is_closed_too_soon(row):
            row.flag = CLOSED_BUT_FAILING
        row.lacks_api = bool(newest_failure and lacks_api(newest_failure))
        row.frame = shown.frame if shown else ""
        dependence = data_dependence(shown)
        row.site = site_of(dependence) if dependence and not dependence.is_torchs else ""
        row.is_of_values = bool(shown and shown.is_check)


def _add_packages(rows: list[Row], store: Store) -> None:
    """Name what else changed with the state, since that may be the cause. Torch pins the rest."""
    changed = [
        (r, r.stock.trials[r.before], r.stock.trials[r.since])
        for r in rows
        if r.since and r.before is not None
    ]
    keys = dict(column_of(store, "environment", [n for _, *both in changed for n in both]))
    for row, *both in changed:
        before, after = (store.context(keys.get(n, ""), Environment) for n in both)
        changes = differing(before, after, "cpu").items()
        names = [name for name, (was, now) in changes if was and now and "triton" not in name]
        if names:
            row.detail += f"; {', '.join(names[:5])} changed too"


def _series_to_show(
    group: list[Series], repro: Repro, current: str, store: Store
) -> tuple[list[Series], bool]:
    """With whether the repro or a file that it read was edited since."""
    holds = unchanged(repro, to_show=True)
    gone = any(series.inputs for series in group) and not repro.path.exists()
    ours = [s for s in group if s.revision == current]
    valid = [s for s in ours if not s.inputs or gone or holds(store.context(s.inputs, dict))]
    # A trial that ended before it read anything says nothing about the files.
    if valid and (
        len(valid) == len(ours) or any(set(s.outcomes) & {PASS, BUG, OTHER} for s in valid)
    ):
        return valid, False
    last = max(ours or group, key=_last_run)
    same_code = [series for series in group if series.revision == last.revision]
    return [s for s in same_code if not ours or s.inputs in (last.inputs, "")], True


def _flag(rows: list[Row]) -> None:
    """For the rows of one repro. An issue cannot be closed while another device shows the bug."""
    failing = any(row.state in FAILING for row in rows)
    can_be_closed = any(row.state == "fixed" and row.standing.can_be_closed for row in rows)
    for row in rows:
        if row.state in FAILING and _is_closed_too_soon(row):
            row.flag = CLOSED_BUT_FAILING
        elif row.issue_state == "open" and row.state == "fixed" and not failing:
            if row.standing.can_be_closed:
                row.flag = OPEN_BUT_FIXED
            elif not can_be_closed:
                row.flag = OPEN_BUT_PASSING
                row.detail += f"; {row.standing.doubt}"


def _last_run(series: Series) -> int:
    return max(map(int, series.started.split(",")))


def _builds_by_device(series: Iterable[Series]) -> dict[str, set[int]]:
    numbers: dict[str, set[str]] = defaultdict(set)
    for each in series:
        numbers[each.device].update(each.builds.split(","))
    return {device: set(map(int, builds)) for device, builds in numbers.items()}


def _without_one_offs(everyone: list[_Entry]) -> list[_Entry]:
    """A test of a file is shown where the file is."""
    kept = {repro.path for _, repro, _ in everyone if not repro.one_off}
    return [each for each in everyone if each.repro.path in kept]


def _newest_versions(
    by_device: Mapping[str, set[int]], columns: Sequence[Column], shown: Mapping[int, int]
) -> dict[str, str]:
    """By device, the newest shown version on which anything has run."""
    newest = {}
    for device, used in by_device.items():
        versions = (columns[shown[build]].version.public for build in used & shown.keys())
        newest[device] = max(versions, key=order, default="")
    return newest


@dataclass(frozen=True)
class _Rows:
    """Makes the rows of each repro. `newest` is by device, and `findings` by a repro's number."""

    store: Store
    columns: list[Column]
    cells: Cells
    newest: dict[str, str]
    findings: dict[int, Findings]

    def on_device(self, entry: _Entry, name: str, group: list[Series]) -> Row | None:
        """None if it has no outcome in these columns."""
        item, repro, current = entry
        device = group[0].device
        series, edited = _series_to_show(group, repro, current, self.store)
        stock, patched = self.cells.of(series, repro.signature)
        if not (patched or stock.cells.strip(NOT_RUN)):
            return None

        trials_of = partial(_trials_of, self.store, stock)
        history = History(self.columns, stock.cells, stock.counts, trials_of)
        standing = standing_of(history, repro, device, repro.signature)
        last_run = "" if standing.newest is None else self.columns[standing.newest].version.public
        row = Row(
            name=name,
            argument=repro.argument,
            repro=repro,
            repro_id=item.id,
            device=device,
            revision=series[0].revision,
            stock=stock,
            patched=patched,
            issue_state=item.issue_state or repro.header.issue_state,
            is_current=last_run == self.newest[device],
            edited=edited,
            standing=standing,
            state=standing.state,
            detail=standing.detail,
            findings=self.findings.get(item.id, Findings()),
        )
        _qualify(row, self.store)
        if standing.is_live and not row.is_current:
            row.detail += f"; not run on {self.newest[device]}"
        return row

    def of(self, entry: _Entry, name: str, series: list[Series], *, is_part: bool) -> list[Row]:
        """With `is_part` it is one test of a file, which says nothing of the file's issue."""
        rows = []
        for device in sorted({each.device for each in series}):
            group = [each for each in series if each.device == device]
            if row := self.on_device(entry, name, group):
                rows.append(row)
                if is_part:
                    row.issue_state = None
        _flag(rows)
        return rows


def load_status(store: Store, catalog: Catalog, filters: Filters) -> Status:
    states = _wanted_states(filters.states)
    stored, builds, series = read_all(store)
    everyone = _chosen(stored, catalog, filters)
    chosen = everyone if filters.names or filters.scripts else _without_one_offs(everyone)
    hidden = {each.stored.id for each in everyone} - {each.stored.id for each in chosen}
    series = [each for each in series if each.repro_id not in hidden]
    if not filters.scripts:
        series = [each for each in series if not is_control(each.variant)]

    by_device = _builds_by_device(series)
    used = {build for on_device in by_device.values() for build in on_device}
    builds = [each for each in builds if each.id in used and (filters.patches or not each.overlay)]
    everything, places = columns_of(builds)
    kept = {old: new for new, old in enumerate(select_columns(everything, filters.builds))}
    columns = [everything[place] for place in kept]
    shown = {build: kept[place] for build, place in places.items() if place in kept}

    cells = Cells(store, len(columns), shown, {b.id: b.overlay for b in builds if b.overlay})
    findings = findings_of(store, {each.stored.id: each.repro for each in chosen})
    maker = _Rows(store, columns, cells, _newest_versions(by_device, columns, shown), findings)
    by_repro: dict[int, list[Series]] = defaultdict(list)
    for each in series:
        by_repro[each.repro_id].append(each)
    whole_files = {entry.repro.path for entry in everyone if not entry.repro.test}
    namesakes = Counter(item.name for item in stored)
    rows: list[Row] = []
    for entry in chosen:
        item, repro, _ = entry
        name = repro.argument if namesakes[item.name] > 1 else item.name
        is_part = bool(repro.test) and repro.path in whole_files
        rows += maker.of(entry, name, by_repro[item.id], is_part=is_part)
    _add_failures(rows, store)

    status = Status(columns, [], column_since(columns, filters.since) if filters.since else None)
    rows.sort(key=lambda row: (SHOWN_STATES.index(row.shown_state), row.name, row.device))
    for row in rows:
        is_in_state = not states or {row.state, row.shown_state} & states
        is_news = status.since is None or status.news(row)
        if is_in_state and is_news and filters.device in (None, row.device):
            status.rows.append(row)
    status.scripts = len({each.repro.path for each in everyone if each.stored.id in hidden})
    _add_packages(status.rows, store)
    return status
