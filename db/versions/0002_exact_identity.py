"""Machines, environments, inputs, measurements and findings; revisions blind to comments."""

import json
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from alembic import op

from regtrack.support.errors import InputError
from regtrack.support.files import digest
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.catalog.repro import repro_from

revision = "0002"
down_revision = "0001"

_USED = """SELECT repros.id, name, hash, revisions.source FROM repros JOIN
    (SELECT repro_id, revision FROM trials UNION SELECT repro_id, revision FROM bisections
     UNION SELECT id, revision FROM repros) used ON used.repro_id = repros.id
    JOIN revisions ON hash = used.revision"""


def _tables() -> None:
    op.add_column("repros", sa.Column("path", sa.String, nullable=False, server_default=""))
    for name, default in (
        ("measurements", "{}"),
        ("machine", ""),
        ("environment", ""),
        ("inputs", ""),
    ):
        op.add_column("trials", sa.Column(name, sa.String, nullable=False, server_default=default))
    op.create_table(
        "contexts",
        sa.Column("hash", sa.String, primary_key=True),
        sa.Column("data", sa.String, nullable=False),
    )
    op.create_table(
        "findings",
        sa.Column("uid", sa.String, primary_key=True),
        sa.Column("repro_id", sa.Integer, sa.ForeignKey("repros.id"), nullable=False),
        sa.Column("revision", sa.String, nullable=False),
        sa.Column("kind", sa.String, nullable=False),
        sa.Column("finished", sa.Double, nullable=False),
        sa.Column("result", sa.JSON, nullable=False),
    )


def _revise(number: int, name: str, old: str, source: str) -> None:
    """The old row in `revisions` stays: it says what the neighbouring files were hashed with."""
    run = op.get_bind().exec_driver_sql
    repro = repro_from(source, Path("stored.py"), name.partition("::")[2])
    header = repro.header
    code = without_header(source).strip("\n")
    running = (header.env, header.ranks, header.timeout, sorted(header.devices), repro.needs)
    had_no_neighbours = digest(code, repro.test, repro.packages, running, []) == old
    inputs = {} if had_no_neighbours else {"": old}
    key = digest(inputs) if inputs else ""
    new = repro.revision
    if inputs:
        run("INSERT OR IGNORE INTO contexts VALUES (?, ?)", (key, json.dumps(inputs)))
    run("INSERT OR IGNORE INTO revisions (hash, source) VALUES (?, ?)", (new, source))
    which = "WHERE repro_id = ? AND revision = ?"
    run(f"UPDATE trials SET revision = ?, inputs = ? {which}", (new, key, number, old))
    run(
        "UPDATE bisections SET revision = ?,"
        f" result = json_set(result, '$.revision', ?, '$.inputs', json(?)) {which}",
        (new, new, json.dumps(inputs), number, old),
    )
    run("UPDATE repros SET revision = ? WHERE id = ? AND revision = ?", (new, number, old))


def upgrade() -> None:
    _tables()
    for row in op.get_bind().exec_driver_sql(_USED).all():
        with suppress(InputError):  # a header that is no longer accepted keeps its revision
            _revise(*row)
    op.drop_index("trials_by_series")
    series = ["repro_id", "variant", "revision", "device", "judged_by", "inputs"]
    op.create_index("trials_by_series", "trials", [*series, "build_id", "started", "outcome"])
