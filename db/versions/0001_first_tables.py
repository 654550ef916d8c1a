"""Repros, revisions, builds, trials, logs and bisections."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _reference(name: str, kind: Any, target: str) -> sa.Column[Any]:
    return sa.Column(name, kind, sa.ForeignKey(target), nullable=False)


def upgrade() -> None:
    op.create_table(
        "repros",
        _id(),
        *_required(sa.String, "name", "origin", "source", "revision"),
        *_required(sa.Double, "seen"),
        sa.Column("issue_state", sa.String),
        sa.UniqueConstraint("name", "origin"),
    )
    op.create_table(
        "revisions", sa.Column("hash", sa.String, primary_key=True), *_required(sa.String, "source")
    )
    op.create_table(
        "builds",
        _id(),
        *_required(sa.String, "key", "slot", "version", "channel", "overlay", "python"),
        *(sa.Column(name, sa.String) for name in ("git", "cuda", "triton")),
        sa.UniqueConstraint("key"),
    )
    op.create_index("ix_builds_slot", "builds", ["slot"])
    op.create_table(
        "trials",
        _id(),
        _reference("repro_id", sa.Integer, "repros.id"),
        _reference("revision", sa.String, "revisions.hash"),
        _reference("build_id", sa.Integer, "builds.id"),
        *_required(sa.String, "uid", "variant", "asked_device", "device", "mode"),
        *_required(sa.Double, "started", "duration"),
        *_required(sa.String, "outcome", "judged_by", "details"),
        sa.Column("failure", sa.String),
        sa.UniqueConstraint("uid"),
    )
    op.create_index(
        "trials_by_series",
        "trials",
        [
            "repro_id",
            "variant",
            "revision",
            "device",
            "judged_by",
            "build_id",
            "started",
            "outcome",
        ],
    )
    op.create_index("trials_by_build", "trials", ["build_id", "repro_id"])
    op.create_table(
        "logs",
        sa.Column(
            "trial_id", sa.Integer, sa.ForeignKey("trials.id", ondelete="CASCADE"), primary_key=True
        ),
        *_required(sa.LargeBinary, "compressed"),
    )
    op.create_table(
        "bisections",
        _id(),
        _reference("repro_id", sa.Integer, "repros.id"),
        *_required(sa.String, "uid", "revision", "variant"),
        *_required(sa.Double, "finished"),
        *_required(sa.JSON, "result"),
        sa.UniqueConstraint("uid"),
    )
