"""Saving trials and bisections, and finding them again."""

import sqlite3
import time
import uuid
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, func, select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.exc import DatabaseError

from regtrack.support.errors import InputError, ToolError
from regtrack.support.files import digest
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.judging import RULES, judge
from regtrack.tracker.model.machine import Environment, Machine
from regtrack.tracker.model.measurements import Measurements
from regtrack.tracker.model.repro import Repro
from regtrack.tracker.model.request import Request
from regtrack.tracker.model.signatures import Signature
from regtrack.tracker.model.trial import BuildInfo, Details, Trial
from regtrack.tracker.store.models import (
    BisectionRow,
    BuildRow,
    ContextRow,
    FindingRow,
    LogRow,
    ReproRow,
    RevisionRow,
    TrialRow,
)
from regtrack.tracker.store.schema import locked_error, open_engine

T = TypeVar("T")
_NOTE = "note: "  # begins the kind of a row that only lets a command go on later
_FAILURE = msgspec.json.Decoder(Failure)


def signature_key(signature: Signature | None) -> str:
    return digest(RULES, signature and (signature.type, signature.message))[:10]


def decode_failure(text: str | None) -> Failure | None:
    return _FAILURE.decode(text) if text else None


def is_repro(repro: Repro) -> ColumnElement[bool]:
    return (ReproRow.name == repro.name) & (ReproRow.origin == repro.origin)


class Store:
    """The database of trials and answers. Migrating an old one reads the `repro_folders`."""

    def __init__(self, path: Path, repro_folders: Sequence[Path] = ()) -> None:
        self.path = path
        self._contexts: dict[str, Any] = {}
        with self._explained():
            self._engine = open_engine(path, repro_folders)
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
            if "locked" in str(error.orig):
                raise locked_error(self.path) from error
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
        latest = {
            "source": repro.source,
            "revision": repro.revision,
            "seen": time.time(),
            "path": str(repro.path),
        }
        row = insert(ReproRow).values(name=repro.name, origin=repro.origin, **latest)
        connection.execute(
            row.on_conflict_do_nothing()
            if repro.recalled
            else row.on_conflict_do_update(["name", "origin"], set_=latest)
        )
        revision = insert(RevisionRow).values(hash=repro.revision, source=repro.source)
        connection.execute(revision.on_conflict_do_nothing())
        return connection.execute(select(ReproRow.id).where(is_repro(repro))).scalar_one()

    def add_trial(self, repro: Repro, build: Build, trial: Trial, log: str) -> Trial:
        """Commit one trial. Returns it with its number."""
        outcome = judge(trial.failure, repro.signature)  # it may be slow, so not under the lock
        contexts = {
            "machine": (trial.machine.key, trial.machine),
            "environment": (trial.environment.key, trial.environment),
            "inputs": (digest(trial.inputs) if trial.inputs else "", trial.inputs),
        }
        with self.writing() as connection:
            for key, value in contexts.values():
                context = insert(ContextRow).values(
                    hash=key, data=msgspec.json.encode(value).decode()
                )
                connection.execute(context.on_conflict_do_nothing())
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
                outcome=outcome,
                measurements=msgspec.json.encode(trial.measurements).decode(),
                **{name: key for name, (key, _) in contexts.items()},
                judged_by=signature_key(repro.signature),
                details=msgspec.json.encode(trial.details).decode(),
            )
            number = connection.execute(values).lastrowid
            if log:
                compressed = zlib.compress(log.encode())
                connection.execute(insert(LogRow).values(trial_id=number, compressed=compressed))
        return msgspec.structs.replace(trial, id=number)

    def context(self, key: str, kind: type[T]) -> T:
        if key not in self._contexts and key:
            with self.reading() as connection:
                data = connection.scalar(select(ContextRow.data).where(ContextRow.hash == key))
            self._contexts[key] = msgspec.json.decode(data or "{}", type=kind)
        return cast(T, self._contexts[key]) if key else kind()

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
                    machine=self.context(row.machine, Machine),
                    environment=self.context(row.environment, Environment),
                    inputs=self.context(row.inputs, dict),
                    measurements=msgspec.json.decode(row.measurements, type=Measurements),
                )
                for row in connection.execute(query).all()
            ]

    def numbered(self, numbers: Sequence[int]) -> list[Trial]:
        """Of very many, the last ones, since SQLite limits the values in one query."""
        return self.trials(TrialRow.id.in_(numbers[-20_000:]))

    def history(self, repro: Repro) -> list[Trial]:
        return self.trials(is_repro(repro))

    def same_trials(self, repro: Repro, slot: str, device: str, variant: str) -> list[Trial]:
        """The stored runs of exactly this trial."""
        return self.trials(
            is_repro(repro),
            TrialRow.revision == repro.revision,
            BuildRow.slot == slot,
            TrialRow.asked_device == device,
            TrialRow.variant == variant,
        )

    def series(self, repro: Repro, device: str, variant: str) -> list[Trial]:
        """Its runs on every build."""
        same = (TrialRow.asked_device == device) & (TrialRow.variant == variant)
        return self.trials(is_repro(repro), TrialRow.revision == repro.revision, same)

    def trial(self, number: int) -> Trial:
        fits_a_column = 0 < number < 2**63
        if fits_a_column and (found := self.trials(TrialRow.id == number)):
            return found[0]
        raise InputError(f"There is no trial {number}.", "`regtrack show REPRO` lists the numbers.")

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
        recent = (
            select(TrialRow.duration).join(ReproRow).where(is_repro(repro)).limit(20).subquery()
        )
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
        """Of this revision on stock torch, with or without oracles, newest first."""
        query = select(BisectionRow.variant, BisectionRow.result).join(ReproRow)
        query = query.where(is_repro(repro), BisectionRow.revision == repro.revision)
        with self.reading() as connection:
            rows = connection.execute(query.order_by(BisectionRow.finished.desc())).all()
        return [
            result
            for variant, result in rows
            if set(msgspec.json.decode(variant or "{}")) <= {"oracle"}
        ]

    def add_finding(
        self,
        request: Request,
        kind: str,
        answer: object,
        asked: Signature | None,
        inputs: dict[str, str],
    ) -> None:
        """`asked` is the signature that it was given, as against one that it learned.

        Findings are shown as facts about stock torch, so no other is kept.
        """
        if not request.variant.is_stock:
            return
        result = {"answer": answer, "asked": str(asked) if asked else None, "inputs": inputs}
        with self.writing() as connection:
            self._add_row(connection, request.repro, kind, result)

    def _add_row(self, connection: Connection, repro: Repro, kind: str, result: object) -> None:
        row = insert(FindingRow).values(
            uid=uuid.uuid4().hex,
            repro_id=self._repro_id(connection, repro),
            revision=repro.revision,
            kind=kind,
            finished=time.time(),
            result=msgspec.to_builtins(result),
        )
        connection.execute(row)

    def findings(self) -> list[tuple[int, str, str, dict[str, Any]]]:
        """Each with its repro's number, its revision and its kind, oldest first."""
        query = select(FindingRow.repro_id, FindingRow.revision, FindingRow.kind, FindingRow.result)
        query = query.where(~FindingRow.kind.startswith(_NOTE)).order_by(FindingRow.finished)
        with self.reading() as connection:
            return [(*row,) for row in connection.execute(query)]

    def remember(self, repro: Repro, topic: str, question: str, answer: object) -> None:
        """Note where a command has got to. It replaces the repro's last note on the topic."""
        number = select(ReproRow.id).where(is_repro(repro)).scalar_subquery()
        same = (FindingRow.repro_id == number) & (FindingRow.kind == _NOTE + topic)
        with self.writing() as connection:
            connection.execute(delete(FindingRow).where(same))
            self._add_row(connection, repro, _NOTE + topic, {"asked": question, "answer": answer})

    def recall(self, repro: Repro, topic: str, question: str, kind: type[T]) -> T | None:
        """The note on a topic, if it answers this question about this revision."""
        query = select(FindingRow.result).join(ReproRow).where(is_repro(repro))
        query = query.where(FindingRow.kind == _NOTE + topic, FindingRow.revision == repro.revision)
        with self.reading() as connection:
            notes = [note for note in connection.scalars(query) if note["asked"] == question]
        with suppress(IndexError, msgspec.ValidationError):  # another release may have written it
            return msgspec.convert(notes[0]["answer"], kind)
        return None

    def recall_all(self, start: str, kind: type[T]) -> list[T]:
        """The notes of any repro whose topics begin so, oldest first."""
        query = select(FindingRow.result).where(FindingRow.kind.startswith(_NOTE + start))
        with self.reading() as connection:
            notes = connection.scalars(query.order_by(FindingRow.finished)).all()
        return [msgspec.convert(note["answer"], kind) for note in notes]

    def number_of(self, repro: Repro) -> int | None:
        with self.reading() as connection:
            return connection.scalar(select(ReproRow.id).where(is_repro(repro)))
