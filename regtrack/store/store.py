"""Saving trials and bisections, and finding them again."""

import sqlite3
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, func, select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError

from regtrack.catalog.repro import Repro
from regtrack.model.build import Build
from regtrack.model.failures import Failure
from regtrack.model.signatures import Signature, judge
from regtrack.model.trial import BuildInfo, Details, Trial
from regtrack.store.models import BisectionRow, BuildRow, LogRow, ReproRow, RevisionRow, TrialRow
from regtrack.store.schema import open_engine
from regtrack.support.errors import InputError, ToolError
from regtrack.support.files import digest

_RULES = 1  # raise when `judge` changes, so that cached outcomes are worked out again
_FAILURE = msgspec.json.Decoder(Failure)


def signature_key(signature: Signature | None) -> str:
    return digest(_RULES, signature and (signature.type, signature.message))[:10]


def decode_failure(text: str | None) -> Failure | None:
    return _FAILURE.decode(text) if text else None


def _is(repro: Repro) -> ColumnElement[bool]:
    return (ReproRow.name == repro.name) & (ReproRow.origin == repro.origin)


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explained():
            self._engine = open_engine(path)
        self._writer = self._engine.execution_options(writes=True)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            if "malformed" in str(error.orig) or "not a database" in str(error.orig):
                tip = "It was left untouched. Restore a backup, or point REGTRACK_DB elsewhere."
                raise InputError(f"The database {self.path} is damaged.", tip) from error
            tip = "Check its disk and permissions, then repeat the command."
            raise ToolError(f"The database {self.path} failed: {error.orig}.", tip) from error

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._explained(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, attach: Path | None = None) -> Iterator[Connection]:
        """One transaction, in which the database `attach` goes by the name `other`."""
        with self._explained(), self._writer.connect() as connection, ExitStack() as stack:
            if attach:
                driver = connection.connection.cursor()
                driver.execute("ATTACH ? AS other", [str(attach)])
                stack.callback(driver.execute, "DETACH other")
            with connection.begin():
                yield connection

    def vacuum(self) -> None:
        """Give the free pages back to the disk."""
        with self.reading() as connection:
            try:
                connection.connection.cursor().execute("VACUUM")
            except sqlite3.Error as error:
                cause = f"The database {self.path} could not be compacted: {error}."
                raise ToolError(cause, "Free some disk space, then repeat the command.") from error

    def _repro_id(self, connection: Connection, repro: Repro) -> int:
        latest = {"source": repro.source, "revision": repro.revision, "seen": time.time()}
        row = insert(ReproRow).values(name=repro.name, origin=repro.origin, **latest)
        connection.execute(row.on_conflict_do_update(["name", "origin"], set_=latest))
        revision = insert(RevisionRow).values(hash=repro.revision, source=repro.source)
        connection.execute(revision.on_conflict_do_nothing())
        return connection.execute(select(ReproRow.id).where(_is(repro))).scalar_one()

    def add_trial(self, repro: Repro, build: Build, trial: Trial, log: str) -> Trial:
        """Commit one trial. Returns it with its number."""
        with self.writing() as connection:
            row = insert(BuildRow).values(slot=build.slot, **msgspec.structs.asdict(trial.build))
            connection.execute(row.on_conflict_do_update(["key"], set_={"slot": build.slot}))
            values = insert(TrialRow).values(
                uid=uuid.uuid4().hex,
                repro_id=self._repro_id(connection, repro),
                revision=trial.revision,
                build_id=select(BuildRow.id).where(BuildRow.key == build.key).scalar_subquery(),
                variant=trial.variant,
                asked_device=trial.asked_device,
                device=trial.device,
                started=trial.started,
                duration=trial.duration,
                mode=trial.mode,
                failure=msgspec.json.encode(trial.failure).decode() if trial.failure else None,
                outcome=judge(trial.failure, repro.signature),
                judged_by=signature_key(repro.signature),
                details=msgspec.json.encode(trial.details).decode(),
            )
            number = connection.execute(values).lastrowid
            if log:
                compressed = zlib.compress(log.encode())
                connection.execute(insert(LogRow).values(trial_id=number, compressed=compressed))
        return msgspec.structs.replace(trial, id=number)

    def trials(self, *conditions: ColumnElement[bool]) -> list[Trial]:
        """Oldest first."""
        about_build = [getattr(BuildRow, name) for name in BuildInfo.__struct_fields__]
        query = select(*about_build, ReproRow.name, TrialRow.__table__).select_from(TrialRow)
        query = query.join(BuildRow).join(ReproRow).where(*conditions).order_by(TrialRow.started)
        with self.reading() as connection:
            return [
                Trial(
                    id=row.id,
                    repro=row.name,
                    revision=row.revision,
                    build=BuildInfo(*row[: len(about_build)]),
                    variant=row.variant,
                    asked_device=row.asked_device,
                    device=row.device,
                    started=row.started,
                    duration=row.duration,
                    mode=row.mode,
                    failure=decode_failure(row.failure),
                    details=msgspec.json.decode(row.details, type=Details),
                )
                for row in connection.execute(query)
            ]

    def history(self, repro: Repro) -> list[Trial]:
        return self.trials(_is(repro))

    def same_trials(self, repro: Repro, slot: str, device: str, variant: str) -> list[Trial]:
        """The stored runs of exactly this trial."""
        return self.trials(
            _is(repro),
            TrialRow.revision == repro.revision,
            BuildRow.slot == slot,
            TrialRow.asked_device == device,
            TrialRow.variant == variant,
        )

    def trial(self, number: int) -> Trial:
        for trial in self.trials(TrialRow.id == number) if 0 < number < 2**63 else ():
            return trial
        raise InputError(f"There is no trial {number}.", "`regtrack show REPRO` lists the numbers.")

    def newest_trial(self) -> int:
        with self.reading() as connection:
            return connection.scalar(select(func.max(TrialRow.id))) or 0

    def log(self, number: int) -> str:
        with self.reading() as connection:
            data = connection.scalar(select(LogRow.compressed).where(LogRow.trial_id == number))
        return zlib.decompress(data).decode() if data else ""

    def source(self, revision: str) -> str:
        with self.reading() as connection:
            return (
                connection.scalar(select(RevisionRow.source).where(RevisionRow.hash == revision))
                or ""
            )

    def usual_duration(self, repro: Repro) -> float | None:
        recent = select(TrialRow.duration).join(ReproRow).where(_is(repro)).limit(20).subquery()
        with self.reading() as connection:
            longest: float | None = connection.scalar(select(func.max(recent.c.duration)))
        return longest

    def set_issue_state(self, repro_id: int, state: str) -> None:
        with self.writing() as connection:
            connection.execute(
                update(ReproRow).where(ReproRow.id == repro_id).values(issue_state=state)
            )

    def add_bisection(self, repro: Repro, variant: str, result: dict[str, Any]) -> None:
        with self.writing() as connection:
            row = insert(BisectionRow).values(
                uid=uuid.uuid4().hex,
                repro_id=self._repro_id(connection, repro),
                revision=repro.revision,
                variant=variant,
                finished=time.time(),
                result=result,
            )
            connection.execute(row)

    def bisections(self, repro: Repro) -> list[dict[str, Any]]:
        """Of this revision on stock torch, newest first."""
        query = select(BisectionRow.result).join(ReproRow).order_by(BisectionRow.finished.desc())
        same = (BisectionRow.revision == repro.revision) & (BisectionRow.variant == "")
        with self.reading() as connection:
            return list(connection.scalars(query.where(_is(repro), same)))
