"""When a stored trial may stand in for a new one, and how a repro keeps its history."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from regtrack import InputError, Session
from tests.support.results import record
from tests.support.wheels import make_wheel
from tests.support.world import SIGNATURE, WORK, outcomes

SNAPSHOTS = Path(__file__).parents[2].joinpath("snapshots")
FAIL = "raise ValueError('size u3')"
READS = {
    "one line": ("import os; import _helper", "mine/_helper.py"),
    "path": ("import sys; sys.path.insert(0, {lib!r}); import helper", "lib/helper.py"),
    "data": ("exec(open(__file__[:-7] + 'data.txt').read())", "mine/data.txt"),
    "relative data": ("exec(open('data.txt').read())", "mine/data.txt"),
}


@pytest.mark.parametrize("kind", READS)
def test_an_edit_to_what_it_read_makes_a_trial_stale(world, session, kind):
    body, name = READS[kind]
    world.release("2.12.0")
    world.write(name, "pass")
    world.repro("mine", body.format(lib=str(world.folder / "lib")), SIGNATURE)
    assert outcomes(session.run("mine", missing=True)) == ["pass"]
    assert outcomes(session.run("mine", missing=True)) == []
    world.write(name, FAIL)
    assert outcomes(session.run("mine", missing=True)) == ["bug"]


def test_data_in_shared_memory_is_an_input_and_a_device_is_not(world, session):
    world.release("2.12.0")
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm") as data:
        body = f"open('/dev/urandom', 'rb').read(1)\nexec(open({data.name!r}).read())"
        world.repro("mine", body, SIGNATURE)
        (first,) = session.run("mine", missing=True)["results"]
        assert first["outcome"] == "pass" and [*session.log(first["trial"])["inputs"]] == [
            data.name
        ]
        Path(data.name).write_text(FAIL)
        assert outcomes(session.run("mine", missing=True)) == ["bug"]


def test_a_dependency_that_changed_between_installs_is_not_blamed_on_torch(
    world, session, monkeypatch
):
    folder = world.folder / "index"
    shutil.copytree(world.env["UV_DEFAULT_INDEX"].removeprefix("file://"), folder)
    monkeypatch.setenv("UV_DEFAULT_INDEX", folder.as_uri())
    world.history("pass", "pass")
    world.repro("mine", f"import numpy\nif numpy.VALUE != 7: {FAIL}", SIGNATURE)
    session.add_builds("2.9.0")
    newer = make_wheel(folder / "numpy", "numpy", "2.0", {"numpy/__init__.py": "VALUE = 8\n"})
    with (folder / "numpy" / "index.html").open("a") as page:
        page.write(f'<a href="{newer.name}">{newer.name}</a>')
    assert outcomes(session.run("mine", torch=["2.9", "2.10"])) == ["pass", "bug"]
    found = session.bisect("mine", start="2.9", end="2.10")
    assert (found["transitions"], found["blamed"]) == ([], {"numpy": ["1.0", "2.0"]})


def test_another_compiler_is_another_machine(world, session, monkeypatch):
    world.history("bug", "pass")
    world.repro("mine", WORK, SIGNATURE)
    session.bisect("mine", start="2.9")
    before = len(session.show("mine")["trials"])
    assert outcomes(session.run("mine", torch="2.9", missing=True)) == []
    monkeypatch.setenv("CXX", "c++")
    assert session.bisect("mine", start="2.9")["transitions"][0]["confirmed"]
    assert len(session.show("mine")["trials"]) >= before + 2


def test_what_may_be_transient_is_tried_again(world, session):
    world.release("2.12.0")
    world.repro("starved", "raise MemoryError", SIGNATURE)
    world.repro("broken", "raise KeyError", SIGNATURE)
    world.repro("slow", "import time; time.sleep(1.5)", SIGNATURE)
    assert outcomes(session.run(["starved", "broken", "slow"])) == ["other", "other", "pass"]
    again = Session(timeout=1).run(["starved", "broken", "slow"], missing=True)["results"]
    assert [(r["repro"], r["outcome"]) for r in again] == [("starved", "other"), ("slow", "other")]


def test_a_gate_stays_red_until_the_header_accepts_the_bug(world):
    world.history("pass", "bug")
    world.repro("mine", WORK, SIGNATURE)
    world.run("run", "mine", "--torch", "2.9")
    for _ in range(2):
        world.run("run", "mine", "--check", "--torch", "2.10", code=1)
    world.repro("mine", WORK, SIGNATURE, 'affected = { cpu = ">=2.10" }')
    world.run("run", "mine", "--check", "--torch", "2.10")


def test_a_change_of_state_is_confirmed_cold_and_then_not_flaky(world, session):
    world.history("pass", "pass")
    body = f"import gc, torch\nif gc.get_freeze_count() and torch.__version__ != '2.9.0': {FAIL}"
    world.repro("mine", body, SIGNATURE)
    session.run("mine", torch="2.9")
    batch = session.run(["mine", world.repro("company")], torch="2.10")
    assert outcomes(batch) == ["pass"] * 2 and batch["disagreements"][0]["warm"] == "bug"
    assert "flaky" not in session.export("mine", format="text")


def test_a_comment_shows_no_bisection_of_another_signature(world, session):
    world.history("other", "pass")
    world.repro("mine", WORK, SIGNATURE)
    assert session.bisect("mine", start="2.9", signature="KeyError")["transitions"]
    assert "fixed" not in session.export("mine", format="comment").lower()


def test_comments_and_moves_keep_history_and_old_revisions_run_again(world, session):
    world.release("2.12.0", "bug")
    path = world.repro("mine", WORK, SIGNATURE)
    (first,) = session.run("mine")["results"]
    world.repro("mine", f"# why\n{WORK.replace('()', '()  ')}\n\n", SIGNATURE)
    path.rename(path.with_name("renamed.py"))
    assert outcomes(session.run("renamed", missing=True)) == []
    world.repro("renamed", "import torch", SIGNATURE)
    assert outcomes(session.run("renamed")) == ["pass"]
    assert "-torch.work()" in json.dumps(session.show("renamed")["revisions"])
    assert outcomes(session.run(f"renamed@{first['revision'][:8]}")) == ["bug"]
    session.forget("renamed")
    assert session.show("renamed")["trials"] == []


def test_one_off_scripts_stay_out_of_status(world, session):
    world.release("2.12.0")
    session.run(world.write("scratch.py", WORK))
    assert session.status()["repros"] == []
    assert [row["repro"] for row in session.status(scripts=True)["repros"]] == ["scratch"]


def test_status_says_only_what_was_tested(world, session):
    record(world.db, world.repro("gap", WORK, SIGNATURE), "b..p")
    record(world.db, world.repro("skipped", WORK + "1", SIGNATURE), "ssss")
    rows = {row["repro"]: row["headline"] for row in session.status()["repros"]}
    assert rows == {"gap": "fixed after 2.9.0, by 2.12.0 (unconfirmed)", "skipped": "not run"}


def within(old, new):
    """Whether `new` holds all of `old`."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def test_a_full_database_of_format_0001_opens_whole(world, session):
    script = (SNAPSHOTS / "format-0001-whole.sql").read_text()
    with closing(sqlite3.connect(world.db)) as connection:
        connection.executescript(script)
        (count,) = connection.execute("SELECT count(*) FROM trials").fetchone()
    world.repro("plain", WORK, SIGNATURE, 'fixes = ["cure"]')
    world.repro("helped", "import _helper\n" + WORK, SIGNATURE)
    world.write("mine/_helper.py", "VALUE = 1\n")
    old = json.loads((SNAPSHOTS / "format-0001-whole.json").read_text())
    rows = session.status()["repros"]
    for was, now in zip(old["repros"], rows, strict=True):
        kept = {key: was[key] for key in ("repro", "state", "since", "outcomes", "changes")}
        assert within(kept, now), (was, now)
    logs = [session.log(number) for number in range(1, count + 1)]
    assert sum("size u3" in each["log"] for each in logs) >= 2
    assert session.show("plain")["bisections"]
    with pytest.raises(InputError):
        session.log(count + 1)
    world.write("mine/_helper.py", "VALUE = 2\n")
    assert session.status("helped")["repros"][0]["state"] == "stale"
