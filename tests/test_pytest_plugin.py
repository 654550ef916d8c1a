"""The pytest plugin, in a project whose environment has a stand-in torch."""

import subprocess
import sys
import sysconfig
from types import SimpleNamespace

import pytest

from regtrack import pytest_plugin
from regtrack.tracker.model.header import Header
from regtrack.tracker.model.marker import expected
from tests.support.wheels import torch_files
from tests.support.world import SIGNATURE, WORK

OWN = """
import pytest, torch
@pytest.mark.torch_bug(affected="<2.13", signature="ValueError:size")
def test_own():
    torch.work()
"""


@pytest.mark.parametrize(
    ("version", "behaviour", "summary"),
    [
        ("2.12.0", "bug", "2 xfailed"),
        ("2.12.0", "pass", "2 failed"),
        ("2.13.0", "pass", "2 passed"),
        ("2.13.0", "bug", "2 failed"),
    ],
)
def test_a_known_bug_is_a_strict_expected_failure(world, version, behaviour, summary):
    env = world.folder / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    (site,) = env.glob("lib/*/site-packages")
    (site / "ours.pth").write_text(sysconfig.get_path("purelib"))
    for name, text in torch_files(version, behaviour).items():
        world.write(site / name, text)
    world.repro("known", WORK, SIGNATURE, 'affected = { cpu = "<2.13" }')
    world.write("test_own.py", OWN)

    def last_line(*words):
        command = [env / "bin/python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
        done = subprocess.run(command, cwd=world.folder, env=world.env, capture_output=True)
        return done.stdout.decode().splitlines()[-1]

    assert last_line("--regtrack", "mine").startswith(f"{summary} in")
    if summary == "2 passed":
        assert last_line().startswith("1 passed in")


@pytest.mark.parametrize(("version", "summary"), [("2.12.0", "1 xfailed"), ("2.13.0", "1 failed")])
def test_the_marker_works_under_exec_where_regtrack_is_not_installed(world, version, summary):
    world.release(version, "bug")
    world.repro("known", WORK, SIGNATURE, 'affected = { cpu = "<2.13" }')
    world.write("test_own.py", OWN)
    world.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    with_pytest = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r}); import pytest;"
    code = f"{with_pytest} pytest.main(['-q', '--strict-markers', 'test_own.py'])"
    done = world.run("exec", "--torch", version, "python", "-c", code)
    assert done.stdout.splitlines()[-1].startswith(f"{summary} in")


def test_one_repros_error_spoils_no_others_result(world, session, monkeypatch):
    build = world.release("2.12.0", "bug")
    monkeypatch.setattr(pytest_plugin, "sys", SimpleNamespace(executable=str(build)))
    paths = [world.repro(name, WORK, SIGNATURE) for name in "abc"]
    paths[1].write_text("# /// script\n# broken = \n# ///")
    results = pytest_plugin._run(paths)
    assert [results[paths[n]]["outcome"] for n in (0, 2)] == ["bug", "bug"]
    assert "b.py" in results[paths[1]]


def test_a_marker_goes_by_the_range_of_its_own_device():
    header = Header(affected={"cpu": "<2.12", "cuda": "<2.14"})
    assert [expected(header, device, "2.13.0") for device in ("cpu", "cuda")] == ["pass", "bug"]
