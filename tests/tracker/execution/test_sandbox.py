"""Containment, tried on files and a server that the test sets up itself."""

import os

import pytest

from regtrack import Session
from regtrack.tracker.execution.local.sandbox import unavailable
from tests.support.world import WORK, outcomes

# CI must not pass by skipping these.
needs_bubblewrap = pytest.mark.skipif(
    bool(unavailable()) and not os.environ.get("REGTRACK_TEST_SANDBOX"),
    reason="needs a working bubblewrap",
)


@needs_bubblewrap
def test_what_an_unreviewed_repro_cannot_reach(world, index):
    world.release("2.12.0")
    secret = world.write("user/secret.txt", "s")
    world.env["HOME"] = str(secret.parent)
    port = index.url.rpartition(":")[2]
    attempts = {
        "reads_home": f"open({str(secret)!r}).read()",
        "connects": f"import socket; socket.create_connection(('127.0.0.1', {port}), 5).close()",
        "writes_build": "import torch; open(torch.__file__, 'a').close()",
        "writes_database": f"open({str(world.db)!r}, 'r+').close()",
        "works": WORK + "import tempfile; tempfile.mkdtemp(); open('own', 'w').close()",
    }
    for name, body in attempts.items():
        world.repro(name, body, "reviewed = false")
    contained = world.results(*attempts)
    assert {result["mode"] for result in contained} == {"sandbox"}
    assert [result["outcome"] == "pass" for result in contained] == [False] * 4 + [True]
    assert world.outcomes(*attempts, "--no-sandbox", "--trust") == ["pass"] * 5
    world.repro("reviewed", attempts["reads_home"])
    assert world.outcomes("reviewed") + world.outcomes("reviewed", "--sandbox") == ["pass", "other"]


def test_no_package_of_a_stranger_is_built_from_source_even_with_trust(world):
    world.release("2.12.0")
    mark = world.folder / "built"
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    folder = world.write("package/pyproject.toml", project).parent
    world.write("package/backend.py", f"open({str(mark)!r}, 'w')")
    needs = {"dependencies": ["torch", f"theirs @ {folder.as_uri()}"]}
    world.repro("stranger", WORK, "reviewed = false", **needs)
    assert world.outcomes("stranger", "--no-sandbox", "--trust") == ["skip"] and not mark.exists()
    world.repro("reviewed", WORK, **needs)
    world.run("run", "reviewed", code=None)
    assert mark.exists()


def test_without_a_sandbox_it_asks_first(world):
    world.release("2.12.0")
    world.write("bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o755)
    world.env["PATH"] = f"{world.folder / 'bin'}:{world.env['PATH']}"
    world.repro("mine", WORK, "reviewed = false")
    assert "--trust" in world.refuses("run", "mine")
    assert "no namespaces" in world.refuses("run", "mine", "--sandbox")
    assert world.outcomes("mine", "--trust") == ["pass"]


@needs_bubblewrap
def test_nothing_in_a_trials_folder_is_trusted(world, session):
    world.release("2.12.0")
    victim = world.write("user/victim.txt", "mine")
    plant = """
        import glob, os
        os.chdir(os.path.dirname(os.environ["TRITON_HOME"]) + "/tmp")
        for name in {*glob.glob("../*"), "../log.txt", "../job.json"} - set(glob.glob("../*/")):
            if not os.path.isdir(name):
                try:
                    os.path.lexists(name) and os.unlink(name)
                    %s
                except OSError:
                    pass
    """
    ways = [f"os.symlink({str(victim)!r}, name)", "os.mkfifo(name)"]
    ways += ["open(name, 'w').write('[1]\\n{\"chain\": 5}\\n')", "open(name, 'w').truncate(2**33)"]
    for number, way in enumerate(ways):
        world.repro(f"r{number}", plant % way, "reviewed = false")
    batch = session.run([f"r{number}" for number in range(len(ways))], keep=True)
    assert "pass" not in outcomes(batch) and victim.read_text() == "mine"


@needs_bubblewrap
def test_only_the_user_widens_the_sandbox(world, session):
    world.release("2.12.0")
    secret = world.write("private/secret.txt", "s")
    neighbour = world.write("mine/settings.py", "TOKEN = 1")
    keys = "reviewed = false", f'env = {{ CUDA_HOME = "{secret.parent}" }}'
    world.repro("header", f"open({str(secret)!r})", *keys)
    world.repro("quotes", f'"""\nimport settings\n"""\nopen({str(neighbour)!r})', keys[0])
    world.repro("imports", "import settings", keys[0])
    names = ["header", "quotes", "imports"]
    assert outcomes(session.run(names)) == ["other"] * 3
    assert outcomes(Session(allow_read=[secret.parent, neighbour]).run(names)) == ["pass"] * 3


@needs_bubblewrap
@pytest.mark.parametrize("line", ["import _stranger", "__import__('_str' + 'anger')"])
def test_an_unreviewed_neighbour_never_runs_outside_it(world, line):
    world.release("2.12.0")
    mark = world.folder / "escaped"
    world.repro("_stranger", f"open({str(mark)!r}, 'w')", "reviewed = false")
    world.repro("mine", line)
    done = world.run("run", "mine", "--json", code=None)
    assert not mark.exists() and '"sandbox"' in done.stdout


def test_of_a_search_paths_folder_only_libraries_and_programs_are_readable(world):
    world.release("2.12.0")
    hidden = [world.write(f"project/{name}", "mine") for name in ("lib/.env", "lib/notes.txt")]
    hidden += [world.write(f"project/bin/{name}", "KEY=1") for name in (".env", "keys")]
    shown = [world.write("project/lib/libmine.so.1", "x"), world.write("project/bin/gcc", "#!/x")]
    for path in (*hidden, *shown):
        path.chmod(0o755)
    world.env["LD_LIBRARY_PATH"] = str(world.folder / "project/lib")
    world.env["PATH"] = f"{world.folder / 'project/bin'}:{world.env['PATH']}"
    body = f"""
        import os
        assert not any(map(os.path.exists, {[*map(str, hidden)]}))
        assert all(open(path).read() for path in {[*map(str, shown)]})
    """
    assert world.outcomes(world.write("a.py", body), "--sandbox") == ["pass"]
