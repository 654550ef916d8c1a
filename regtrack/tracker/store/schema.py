"""Opening a database: recognise it, refuse it untouched, or bring it up to date."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DatabaseError

from regtrack.support import resources
from regtrack.support.errors import InputError, ToolError

HEAD = "0003"
APPLICATION_ID = b"RGTK"
_BUSY_SECONDS = 120


def locked_error(path: Path) -> ToolError:
    tip = "Wait for it to end, or close whatever has the file open, then repeat the command."
    return ToolError(f"The database {path} is locked by another process.", tip)


def _engine(path: Path) -> Engine:
    # The rollback journal, not WAL: homes on GPU boxes are often on NFS, where WAL is unsafe.
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": None})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, record: object) -> None:
        connection.execute("PRAGMA foreign_keys = ON")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A writer takes its lock up front: upgrading a read lock fails at once instead of waiting.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _recognise(path: Path) -> None:
    tip = "It was left untouched. Point REGTRACK_DB at another file."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("rb") as file:
            head = file.read(72)
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"Cannot open the database {path}: {error.strerror}.", tip) from error
    if head and not (head.startswith(b"SQLite format 3\0") and head[68:] == APPLICATION_ID):
        raise InputError(f"{path} is not a regtrack database.", tip)


def _version(connection: Connection, path: Path) -> str:
    if not connection.exec_driver_sql("PRAGMA table_info(alembic_version)").all():
        return ""
    version = str(connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar())
    known = (file.name.partition("_")[0] for file in resources.MIGRATIONS.glob("versions/*.py"))
    if version not in known:
        cause = f"{path} was written by a newer regtrack (format {version}; this one knows {HEAD})."
        raise InputError(cause, "It was left untouched. Upgrade regtrack.")
    return version


def _migrate(connection: Connection, repro_folders: Sequence[Path]) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "repro_folders": repro_folders})
    config.set_main_option("script_location", str(resources.MIGRATIONS).replace("%", "%%"))
    connection.exec_driver_sql(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
    command.upgrade(config, "head")


def check_format(path: Path) -> None:
    """Refuse a foreign, damaged or newer file, and change nothing."""
    _recognise(path)
    engine = _engine(path)
    try:
        with engine.connect() as connection:
            _version(connection, path)
    except DatabaseError as error:
        if "locked" in str(error.orig):
            raise locked_error(path) from error
        raise InputError(f"Cannot read {path}: {error.orig}.", "Restore a backup.") from error
    finally:
        engine.dispose()


def open_engine(path: Path, repro_folders: Sequence[Path] = ()) -> Engine:
    """A migration may look at the files in `repro_folders`."""
    _recognise(path)
    engine = _engine(path)
    try:
        with engine.connect() as connection:
            current = _version(connection, path) == HEAD
        if not current:
            with engine.execution_options(writes=True).begin() as connection:
                _migrate(connection, repro_folders)
    except BaseException:
        engine.dispose()
        raise
    return engine
