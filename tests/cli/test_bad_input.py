"""Odd input and odd surroundings get a clear answer, and nothing is lost."""

import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from regtrack import RegtrackError
from regtrack.support.scratch import scratch
from tests.support.results import record
from tests.support.servers import Server
from tests.support.world import SIGNATURE, WORK, outcomes, wait_for


def test_a_pattern_that_backtracks_for_ever_is_no_pass(world):
    world.release("2.12.0")
    world.repro("mine", "raise ValueError('a' * 60 + '!')")
    for pattern in ("(a+)+$", "(a|aa)+$"):
        done = world.run("run", "mine", "--signature", f"ValueError:{pattern}", "--json", code=None)
        assert '"other"' in done.stdout or "pattern" in done.stderr


def test_a_latin_1_file_name(world):
    world.release("2.12.0")
    path = world.write(os.fsdecode(b"caf\xe9.py"), WORK)
    assert "UTF-8" in world.refuses("run", path)


def test_a_closed_stdout(world):
    record(world.db, world.repro(), "p")
    command = ["sh", "-c", f"exec {sys.executable} -m regtrack status >&-"]
    done = subprocess.run(command, env=world.env, cwd=world.folder, capture_output=True, text=True)
    assert "Traceback" not in done.stderr and done.returncode in (0, 3)


def test_ctrl_c_during_start_up(world):
    ready = world.folder / "ready"
    world.write("slow/typer.py", f"import time\nopen({str(ready)!r}, 'w').close()\ntime.sleep(60)")
    world.env["PYTHONPATH"] += f":{world.folder / 'slow'}"
    with world.start("status", preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)) as process:
        wait_for(ready.exists)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130


@pytest.mark.parametrize("odd", [":", "#"])
def test_a_home_that_tools_cannot_name(world, odd):
    world.env["REGTRACK_HOME"] = str(world.folder / f"a{odd}b")
    assert repr(odd) in world.refuses("builds", "add", "2.12")


@pytest.mark.parametrize("words", [["--tourch", "2.12"], ["--repeat", "x"], ["--torch", "9.9"]])
def test_every_fault_aborts_a_git_bisection(world, words):
    world.repro()
    world.run("run", "mine", "--git-bisect", *words, code=128)


class Odd(Server):
    def answer(self, path, headers, method):
        page = b'<a href="http://[bad">x</a><![nonsense[ <a href><a href="torch-1.whl">'
        return 200, {"Content-Length": "many", "Content-Type": "text/html"}, page


def test_an_odd_index(world, session, monkeypatch):
    with closing(Odd()) as server:
        monkeypatch.setenv("REGTRACK_NIGHTLY_INDEX", server.url)
        with pytest.raises(RegtrackError):
            type(session)().add_builds("nightly")


def test_names_stay_text_in_commands_and_markdown(world, session):
    world.history("bug", "pass")
    path = world.repro("-rf", WORK, SIGNATURE, 'title = "GH-45 at WWW.example.com by @you"')
    assert " -rf" not in session.bisect(path, start="2.9")["command"]
    text = (
        session.export(format="markdown") + session.export(path, format="comment").split("```")[0]
    )
    assert "example" in text and not any(word in text for word in (" GH-45", " WWW.e", " @you"))


def test_a_diff_that_adds_trailing_spaces_applies(world, session):
    world.release("2.12.0", "bug")
    world.repro("mine", WORK, SIGNATURE)
    lines = ["--- a/torch/core.py", "+++ b/torch/core.py", "@@ -1,2 +1,2 @@", " def work():"]
    lines += ["-    raise ValueError('size u3 is unknown')", "+    pass  ", ""]
    patch = world.write("x.diff", "\n".join(lines))
    assert outcomes(session.run("mine", patch=patch)) == ["pass"]


def test_a_sweep_goes_by_locks_and_not_by_process_ids(world, session):
    with scratch(world.home) as running:
        (running / "kept").touch()
        session.prune_builds()
        assert (running / "kept").exists()


def test_an_interrupted_merge_leaves_nothing_behind(world, session, monkeypatch):
    record(world.db, world.repro(), "p")
    record(world.folder / "other.db", world.repro(), ".b")
    before = {path.name for path in world.folder.iterdir()}

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("regtrack.tracker.store.upkeep._count", interrupt)
    with pytest.raises(KeyboardInterrupt):
        session.merge("other.db")
    assert {p.name for p in world.folder.iterdir() if p.suffix[:4] != ".db-"} <= before
    with closing(sqlite3.connect(world.db)) as connection:
        assert connection.execute("SELECT count(*) FROM trials").fetchone() == (1,)
