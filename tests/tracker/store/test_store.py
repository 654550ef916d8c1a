"""The database: its format, refusing what is not ours, merging, backing up and pruning."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from regtrack.tracker.store.models import Base
from regtrack.tracker.store.store import Store
from tests.support.results import nightlies, record
from tests.support.world import SIGNATURE, WORK


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return list(connection.iterdump())


def test_the_migrations_give_the_models(tmp_path):
    with closing(Store(tmp_path / "a.db")) as store, store.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []


def test_a_database_of_the_first_format_opens_whole(world):
    sql(
        world.db,
        Path(__file__).parents[2].joinpath("snapshots").joinpath("format-0001.sql").read_text(),
    )
    (row,) = world.json("status")["repros"]
    assert (row["repro"], row["state"], row["since"]) == ("old", "fixed", "2.10.0")
    assert world.run("log", 1).stdout == "log of 2.9.0 \n"


def test_a_database_of_the_second_format_opens_whole(world):
    sql(
        world.db,
        Path(__file__).parents[2].joinpath("snapshots").joinpath("format-0002.sql").read_text(),
    )
    world.repro("plain", WORK, SIGNATURE)
    (row,) = world.json("status")["repros"]
    assert (row["state"], row["outcomes"]) == ("fixed", {"2.9.0": "bug", "2.10.0": "pass"})
    shown = world.json("show", "plain")
    assert (len(shown["trials"]), len(shown["bisections"])) == (8, 1)
    assert "size u3 is unknown" in world.run("log", 2).stdout


@pytest.mark.parametrize("kind", ["text", "foreign", "newer"])
def test_what_is_not_ours_is_refused_untouched(world, kind):
    if kind == "text":
        world.db.write_text("notes")
    elif kind == "foreign":
        sql(world.db, "CREATE TABLE trials (x)")
    else:
        Store(world.db).close()
        sql(world.db, "UPDATE alembic_version SET version_num = '9999'")
    before = world.db.read_bytes()
    for command in (["status"], ["run", "--all"], ["--db", "other.db", "db", "merge", world.db]):
        assert ("newer regtrack" if kind == "newer" else "not a regtrack") in world.refuses(
            *command
        )
    assert world.db.read_bytes() == before


def test_tightening_a_signature_judges_old_trials_anew(world):
    record(world.db, world.repro("mine", WORK), "obp")
    assert [*world.json("status")["repros"][0]["outcomes"].values()] == ["bug", "bug", "pass"]
    world.repro("mine", WORK, SIGNATURE)
    assert [*world.json("status")["repros"][0]["outcomes"].values()] == ["other", "bug", "pass"]


def test_merging_joins_without_duplicates_and_twice_changes_nothing(world):
    first, second = (world.repro(name, WORK, SIGNATURE) for name in ("first", "second"))
    record(world.db, first, "b")
    world.run("db", "backup", "a.db")
    record(world.folder / "a.db", first, ".p", text="from a")
    record(world.folder / "b.db", second, "..o")
    record(world.folder / "b.db", first, "..p")
    assert (
        world.run("db", "merge", "a.db", "b.db").stdout == "a.db: 1 new trial\nb.db: 2 new trials\n"
    )
    merged = dump(world.db)
    world.run("db", "merge", "b.db", "a.db", world.db)
    assert dump(world.db) == merged
    rows = {row["repro"]: row["outcomes"] for row in world.json("status")["repros"]}
    assert rows == {
        "first": {"2.9.0": "bug", "2.10.0": "pass", "2.11.0": "pass"},
        "second": {"2.11.0": "other"},
    }
    assert "2.10.0 from a" in world.run("log", 2).stdout
    assert "exists already" in world.refuses("db", "backup", "a.db")


def test_pruning_keeps_every_transition_and_what_is_recent(world):
    path, versions = world.repro("mine", WORK, SIGNATURE), nightlies(12)
    record(world.db, path, "ppppbbbbpp", versions, age=200)
    record(world.db, path, "..........pp", versions)
    (before,) = world.json("status")["repros"]
    assert (
        "Would delete 10 logs and 5 trials"
        in world.run("db", "prune", "--thin", "--dry-run").stdout
    )
    assert "Deleted 10 logs and 0 trials" in world.run("db", "prune").stdout
    assert world.json("status")["repros"] == [before]
    world.run("db", "prune", "--thin")
    (after,) = world.json("status")["repros"]
    assert (after["changes"], len(after["outcomes"])) == (before["changes"], 7)
    assert world.run("log", 12).stdout.startswith("log of")
