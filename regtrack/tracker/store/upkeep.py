"""Backing up, merging and pruning databases."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, delete, func, select

from regtrack.support.errors import InputError
from regtrack.tracker.model.frames import Frame, Owner
from regtrack.tracker.model.names import day_of, order
from regtrack.tracker.store.models import BuildRow, LogRow, ReproRow, TrialRow
from regtrack.tracker.store.schema import check_format, locked_error
from regtrack.tracker.store.store import Store, decode_failure

_TRIAL = (
    "uid, revision, variant, asked_device, device, started, duration, mode, failure, outcome,"
    " judged_by, details, measurements, machine, environment, inputs"
)
_SAME_REPRO = """JOIN other.repros theirs ON theirs.id = item.repro_id
    JOIN main.repros ours ON (ours.name, ours.origin) = (theirs.name, theirs.origin)"""
# Numbers differ between databases, so rows are matched by name, key and uid.
_MERGE = (
    "INSERT OR IGNORE INTO main.revisions (hash, source) SELECT hash, source FROM other.revisions",
    "INSERT OR IGNORE INTO main.contexts (hash, data) SELECT hash, data FROM other.contexts",
    """INSERT INTO main.repros (name, origin, source, revision, seen, issue_state, path)
    SELECT name, origin, source, revision, seen, issue_state, path FROM other.repros WHERE true
    ON CONFLICT (name, origin) DO UPDATE SET source = excluded.source,
        revision = excluded.revision, seen = excluded.seen,
        issue_state = coalesce(issue_state, excluded.issue_state)
    WHERE excluded.seen > seen""",
    """INSERT OR IGNORE INTO main.builds
    (key, slot, version, channel, overlay, python, git, cuda, triton)
    SELECT key, slot, version, channel, overlay, python, git, cuda, triton FROM other.builds""",
    f"""INSERT OR IGNORE INTO main.trials (repro_id, build_id, {_TRIAL})
    SELECT ours.id, build.id, {_TRIAL.replace("revision", "item.revision")}
    FROM other.trials item {_SAME_REPRO}
    JOIN main.builds build ON build.key = (SELECT key FROM other.builds WHERE id = item.build_id)
    ORDER BY item.id""",
    """INSERT INTO main.logs (trial_id, compressed) SELECT ours.id, log.compressed
    FROM main.trials ours JOIN other.trials theirs ON theirs.uid = ours.uid
    JOIN other.logs log ON log.trial_id = theirs.id WHERE ours.id > :newest""",
    f"""INSERT OR IGNORE INTO main.bisections (uid, repro_id, revision, variant, finished, result)
    SELECT uid, ours.id, item.revision, variant, finished, result
    FROM other.bisections item {_SAME_REPRO}""",
    f"""INSERT OR IGNORE INTO main.findings (uid, repro_id, revision, kind, finished, result)
    SELECT uid, ours.id, item.revision, kind, finished, result
    FROM other.findings item {_SAME_REPRO}""",
    # A repro that was renamed here has its trials already, and must not return under its old name.
    """DELETE FROM main.repros WHERE id > :last_repro
        AND id NOT IN (SELECT repro_id FROM main.trials
    UNION SELECT repro_id FROM main.bisections UNION SELECT repro_id FROM main.findings)""",
)


def _require(path: Path) -> None:
    if not path.is_file() or not path.stat().st_size:
        cause = f"There is no database at {path}."
        raise InputError(cause, "Check the path; `regtrack run` makes one.")


@contextmanager
def _beside(path: Path) -> Iterator[str]:
    """A folder for copies, which a Ctrl-C during its removal does not leave behind."""
    folder = tempfile.mkdtemp(dir=path.parent, prefix=".")
    try:
        yield folder
    finally:
        try:
            shutil.rmtree(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _copy(source: Path, target: Path) -> None:
    """A consistent copy, even while another process writes."""
    _require(source)
    try:
        with (
            closing(sqlite3.connect(source, timeout=120)) as old,
            closing(sqlite3.connect(target)) as new,
        ):
            old.backup(new)
            sound = new.execute("PRAGMA quick_check").fetchone() == ("ok",)
    except sqlite3.DatabaseError as error:
        if "locked" in str(error):
            raise locked_error(source) from error
        raise InputError(
            f"Cannot copy {source}: {error}.", "Check the file and the disk."
        ) from error
    if not sound:
        raise InputError(f"The database {source} is damaged.", "Restore a backup.")


def backup(path: Path, target: Path | None) -> Path:
    _require(path)
    check_format(path)
    name = f"{path.stem}-{time.strftime('%Y%m%d-%H%M%S')}{path.suffix}"
    target = target if target and not target.is_dir() else (target or path.parent) / name
    if os.path.lexists(target):
        raise InputError(f"{target} exists already.", "Choose another name.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with _beside(target) as folder:
        _copy(path, Path(folder, "copy"))
        Path(folder, "copy").rename(target)
    return target


def _count(connection: Connection) -> int:
    return connection.scalar(select(func.count(TrialRow.id))) or 0


def merge(path: Path, sources: Sequence[Path]) -> list[int]:
    """Returns how many trials each source added. One bad source stops all before any change."""
    for source in sources:
        _require(source)
        check_format(source)
    added = []
    with (
        closing(Store(path)) as store,
        _beside(path) as folder,
    ):
        # Copies, so that bringing an older format up to date leaves its file as it was.
        copies = [Path(folder, str(number)) for number in range(len(sources))]
        for source, copy in zip(sources, copies, strict=True):
            _copy(source, copy)
            Store(copy).close()
        for copy in copies:
            with store.writing(attach=copy) as connection:
                before = _count(connection)
                newest = connection.scalar(select(func.max(TrialRow.id))) or 0
                last = connection.scalar(select(func.max(ReproRow.id))) or 0
                for statement in _MERGE:
                    connection.exec_driver_sql(statement, {"newest": newest, "last_repro": last})
                added.append(_count(connection) - before)
    return added


def _ending(row: Any) -> object:
    """All that any signature could tell two trials apart by. Only line numbers are left out."""
    failure = decode_failure(row.failure)
    chains = [failure.chain, *(aside.chain for aside in failure.asides)] if failure else []
    links = [
        [(x.type, x.bases, x.message, x.line, [*map(_place, x.stack)]) for x in c] for c in chains
    ]
    sides = failure and (
        failure.kind,
        failure.detail,
        failure.unjudged,
        [(a.source, a.grave, a.natural) for a in failure.asides],
        failure.natural,
        failure.conduct,
    )
    return sides, links, row.inputs, row.machine, row.measurements


def _place(frame: Frame) -> str:
    """A frame's file. Generated code has another in each trial."""
    return os.path.basename(frame.file) if frame.owner is Owner.GENERATED else frame.file


def _redundant(connection: Connection, before: float) -> Iterator[int]:
    """Old trials of nightlies whose neighbours on both sides ended in the very same way."""
    builds = connection.execute(select(BuildRow.id, BuildRow.version).where(BuildRow.overlay == ""))
    versions = {number: order(version) for number, version in builds}
    series = (TrialRow.repro_id, TrialRow.variant, TrialRow.revision, TrialRow.device)
    about = ("id", "build_id", "started", "failure", "inputs", "machine", "measurements")
    rows = connection.execute(
        select(*series, *(getattr(TrialRow, n) for n in about)).order_by(*series)
    )
    for _, group in groupby(rows, lambda row: row[:4]):
        line = sorted(
            (r for r in group if r.build_id in versions),
            key=lambda r: (versions[r.build_id], r.build_id),
        )
        endings = [*map(_ending, line)]
        for n in range(1, len(line) - 1):
            three = [row.build_id for row in line[n - 1 : n + 2]]
            if three[0] == three[1] and endings[n - 1] != endings[n]:
                break  # it may be flaky, and then every later pass is evidence
            alike = endings[n - 1] == endings[n] == endings[n + 1]
            repeated = len({row.build_id for row in line[n - 1 : n + 3]}) < len(line[n - 1 : n + 3])
            nightly = all(day_of(versions[number]) for number in three)
            if alike and nightly and not repeated and line[n].started < before:
                yield line[n].id


def prune(path: Path, days: int, *, thin: bool, dry_run: bool) -> tuple[int, int]:
    """Returns the numbers of logs and of trials that go."""
    _require(path)
    before = time.time() - days * 86400
    old = LogRow.trial_id.in_(select(TrialRow.id).where(TrialRow.started < before))
    with closing(Store(path)) as store:
        with store.reading() as connection:
            logs = connection.scalar(select(func.count(LogRow.trial_id)).where(old)) or 0
            trials = list(_redundant(connection, before)) if thin else []
        if dry_run:
            return logs, len(trials)
        with store.writing() as connection:
            connection.execute(delete(LogRow).where(old))
            for start in range(0, len(trials), 2000):
                some = trials[start : start + 2000]
                connection.execute(delete(TrialRow).where(TrialRow.id.in_(some)))
        store.vacuum()
    return logs, len(trials)
