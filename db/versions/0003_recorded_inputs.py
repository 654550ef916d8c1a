"""Trials from format 0001 get their neighbouring files recorded, as every later trial has.

Format 0001 hashed those files into the revision, and 0002 kept that hash in place of inputs. Where
today's files still give the hash, they become the trial's inputs. Otherwise the trial is stale.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from alembic import context, op

from regtrack.support.errors import InputError
from regtrack.support.files import digest, file_digest
from regtrack.tracker.catalog.folders import Catalog
from regtrack.tracker.catalog.header import without_header
from regtrack.tracker.catalog.repro import modules_named, repro_from
from regtrack.tracker.model.repro import Repro
from regtrack.worker.observe.reads import stamp

revision = "0003"
down_revision = "0002"

_IMPORT = re.compile(r"^\s*(?:from\s+(\w+)|import\s+([\w., \t]+))", re.M)
_STALE = {"*": "files that have changed"}  # no file has this stamp
_HASHED = """SELECT DISTINCT repros.id, name, origin, path, contexts.hash, revisions.hash,
    revisions.source
    FROM trials JOIN repros ON repros.id = repro_id JOIN contexts ON contexts.hash = inputs
    JOIN revisions ON json_object('', revisions.hash) = json(data)"""


def _neighbours(repro: Repro) -> list[Path]:
    """The files that format 0001 took to be imported from beside the script."""
    folder = repro.path.parent
    found = {file for file in [folder / "conftest.py"] if repro.test and file.is_file()}
    pending = [repro.source]
    while pending:
        for single, several in _IMPORT.findall(pending.pop()):
            for item in filter(str.strip, (single or several).split(",")):
                if (name := item.split()[0].partition(".")[0]) != "torch":
                    new = set(modules_named(folder, name)) - found - {repro.path}
                    found |= new
                    pending += [file.read_text(errors="replace") for file in new]
    return sorted(found)


def _inputs(name: str, file: str, old_revision: str, source: str) -> dict[str, str]:
    stem, _, test = name.partition("::")
    with suppress(InputError, OSError, KeyError):
        catalog = Catalog(context.config.attributes["repro_folders"])
        path = (Path(file) if file else catalog.paths[stem]).resolve()
        repro = replace(repro_from(source, path, test), path=path)
        header = repro.header
        files = _neighbours(repro)
        running = (header.env, header.ranks, header.timeout, sorted(header.devices), repro.needs)
        code = without_header(source).strip("\n")
        if digest(code, test, repro.packages, running, [*map(file_digest, files)]) == old_revision:
            return {os.path.relpath(each, path.parent): stamp(str(each)) for each in files}
    return _STALE


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    for number, name, origin, path, old_key, old_revision, source in run(_HASHED).all():
        inputs = _inputs(name, origin or path, old_revision, source)
        key = digest(inputs)
        text = json.dumps(inputs)
        run("INSERT OR IGNORE INTO contexts VALUES (?, ?)", (key, text))
        run(
            "UPDATE trials SET inputs = ? WHERE repro_id = ? AND inputs = ?", (key, number, old_key)
        )
        run(
            "UPDATE bisections SET result = json_set(result, '$.inputs', json(?))"
            " WHERE repro_id = ? AND json_extract(result, '$.inputs') = json_object('', ?)",
            (text, number, old_revision),
        )
