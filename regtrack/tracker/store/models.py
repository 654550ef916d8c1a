"""The tables. A change here needs a migration in db/versions and a new HEAD in schema.py."""

from typing import Any, ClassVar

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    """What all tables derive from."""

    type_annotation_map: ClassVar = {dict[str, Any]: JSON}


class ReproRow(Base):
    """A repro that has results, by its name and where it lies."""

    __tablename__ = "repros"
    __table_args__ = (UniqueConstraint("name", "origin"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    origin: Mapped[str]  # its path, unless it is in a repro folder
    source: Mapped[str]  # as last run, header included
    revision: Mapped[str]
    seen: Mapped[float]
    issue_state: Mapped[str | None]  # as GitHub last gave it
    path: Mapped[str] = mapped_column(server_default="")  # where it was last seen


class RevisionRow(Base):
    """The source of one revision, by its hash."""

    __tablename__ = "revisions"

    hash: Mapped[str] = mapped_column(primary_key=True)
    source: Mapped[str]


class BuildRow(Base):
    """A build that has trials."""

    __tablename__ = "builds"

    id: Mapped[int] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    slot: Mapped[str] = mapped_column(index=True)  # finds its trials without installing it
    version: Mapped[str]
    channel: Mapped[str]
    overlay: Mapped[str]
    python: Mapped[str]
    git: Mapped[str | None]
    cuda: Mapped[str | None]
    triton: Mapped[str | None]


class TrialRow(Base):
    """One trial, with its raw failure."""

    __tablename__ = "trials"
    __table_args__ = (
        # Covers the status query, which then never reads the table.
        Index(
            "trials_by_series",
            *(
                "repro_id",
                "variant",
                "revision",
                "device",
                "judged_by",
                "inputs",
                "build_id",
                "started",
                "outcome",
            ),
        ),
        Index("trials_by_build", "build_id", "repro_id"),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)  # the same in every database that holds it
    repro_id: Mapped[int] = mapped_column(ForeignKey("repros.id"))
    revision: Mapped[str] = mapped_column(ForeignKey("revisions.hash"))
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"))
    variant: Mapped[str]  # the fixes and --env asked for, as JSON; empty for stock
    asked_device: Mapped[str]
    device: Mapped[str]
    started: Mapped[float]
    duration: Mapped[float]
    mode: Mapped[str]
    failure: Mapped[str | None]  # JSON; null is a pass
    outcome: Mapped[str]  # a cache, valid while the signature in force is `judged_by`
    judged_by: Mapped[str]
    details: Mapped[str]  # JSON
    measurements: Mapped[str] = mapped_column(server_default="{}")  # JSON
    # Hashes in `contexts`. Empty where there is nothing, or it was not recorded.
    machine: Mapped[str] = mapped_column(server_default="")
    environment: Mapped[str] = mapped_column(server_default="")
    inputs: Mapped[str] = mapped_column(server_default="")


class ContextRow(Base):
    """What many trials have in common: a machine, an environment, or a set of input files."""

    __tablename__ = "contexts"
    hash: Mapped[str] = mapped_column(primary_key=True)
    data: Mapped[str]  # JSON


class LogRow(Base):
    """The output of one trial, kept apart so that pruning can drop it."""

    __tablename__ = "logs"

    trial_id: Mapped[int] = mapped_column(
        ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True
    )
    compressed: Mapped[bytes]


class BisectionRow(Base):
    """The answer of one finished bisection."""

    __tablename__ = "bisections"

    id: Mapped[int] = mapped_column(primary_key=True)
    uid: Mapped[str] = mapped_column(unique=True)
    repro_id: Mapped[int] = mapped_column(ForeignKey("repros.id"))
    revision: Mapped[str]
    variant: Mapped[str]
    finished: Mapped[float]
    result: Mapped[dict[str, Any]]


class FindingRow(Base):
    """An answer of `reduce`, `ablate` or `explain`, or a note of where a command has got to."""

    __tablename__ = "findings"
    uid: Mapped[str] = mapped_column(primary_key=True)
    repro_id: Mapped[int] = mapped_column(ForeignKey("repros.id"))
    revision: Mapped[str]
    kind: Mapped[str]
    finished: Mapped[float]
    result: Mapped[dict[str, Any]]
