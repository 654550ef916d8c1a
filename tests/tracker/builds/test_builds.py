"""Naming, installing, caching and evicting builds."""

import os
import subprocess
import sys
from datetime import date

import pytest

from regtrack.tracker.builds.index import pythons
from regtrack.tracker.builds.sources import with_python
from regtrack.tracker.model.build import Wheel
from regtrack.tracker.model.names import Nightly, parse_name
from tests.support.wheels import make_wheel, torch_files, torch_wheel
from tests.support.world import wait_for


def versions(world):
    return [build["torch"] for build in world.json("builds", "list")["builds"]]


def nightly(world, index, day, *faults, **options):
    wheel = torch_wheel(world.folder / "wheels", f"2.14.0.dev202606{day:02}+cpu", **options)
    index.add(wheel.name, wheel, *faults)
    world.env["REGTRACK_NIGHTLY_INDEX"] = index.root
    return wheel.name


@pytest.mark.parametrize(
    "text", ["2026-06-12", "20260612", "2026/6/12", "2026.06.12", " 2026-6-12 "]
)
def test_date_spellings(text):
    assert parse_name(text) == Nightly(date(2026, 6, 12))


def test_wheels_are_picked_by_tag_and_one_python_serves_the_range():
    def offer(version, *tags):
        return [Wheel(version, f"torch-{version}-{tag}-{tag}-any.whl", "") for tag in tags]

    assert pythons("torch-2.1.0-cp312-cp312-win_arm64.whl") == set()
    assert pythons("torch-2.1.0-cp313-cp313t-any.whl") == set()
    offers = [offer("2.1.0", "cp39", "cp310"), offer("2.2.0", "cp310", "cp311", "cp312")]
    assert [wheel.python for wheel in with_python(offers, None, set)] == ["3.10", "3.10"]


def test_names_and_ranges(world):
    for version in ("2.9.0", "2.9.1", "2.10.0", "2.11.0"):
        world.release(version)
    world.repro()

    def chosen(*names):
        flags = [word for name in names for word in ("--torch", name)]
        return [result["torch"] for result in world.results("mine", *flags)]

    assert chosen("2.9..2.10") == ["2.9.1", "2.10.0"]
    assert chosen("STABLE", "2.9") == ["2.11.0", "2.9.1"]
    assert chosen("installed") == ["2.9.1", "2.10.0", "2.11.0"]
    assert "2.11.0" in world.refuses("run", "mine", "--torch", "2.99")


def test_the_default_build_is_announced(world, index):
    world.history("pass", "pass")
    world.repro()
    assert (
        "2.10.0, the newest release (the nightly index is off)" in world.run("run", "mine").stderr
    )
    assert "the newest cached build" in world.run("run", "mine").stderr
    world.run("builds", "remove", "2.10")
    nightly(world, index, 1)
    assert "dev20260601+cpu, the newest nightly" in world.run("run", "mine").stderr


def test_a_users_environment_is_used_fingerprinted_and_never_changed(world):
    env = world.folder / "own"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    packages = next(env.glob("lib/*/site-packages"))
    for name, text in torch_files("2.17.0a0+git1", "bug").items():
        world.write(packages / name, text)
    world.repro()
    world.env["VIRTUAL_ENV"] = str(env)
    before = sorted(env.rglob("*"))
    assert world.outcomes("mine") == ["bug"]
    world.run("builds", "add", env)
    assert versions(world) == ["2.17.0a0+git1"]
    world.write(packages / "torch/core.py", "def work(): pass")
    assert world.outcomes("mine", "--missing", "--torch", "installed") == ["pass"]
    world.run("builds", "remove", env)
    assert sorted(env.rglob("*")) == before


def test_environments_share_files_and_eviction_frees_the_bytes(world):
    shared = os.urandom(2**20)
    for minor in (9, 10, 11):
        files = {"torch/shared.so": shared, "torch/own.so": os.urandom(4 * 2**20)}
        world.release(f"2.{minor}.0", files=files)
    world.run("builds", "add", "2.9", "2.10")
    assert len({path.stat().st_ino for path in world.home.glob("builds/**/shared.so")}) == 1
    world.run("builds", "add", "2.9")
    before = world.json("builds", "list")["bytes"]
    world.env["REGTRACK_CACHE_SIZE"] = str(before + 2**20)
    assert "Evicted torch 2.10.0" in world.run("builds", "add", "2.11").stderr
    assert versions(world) == ["2.9.0", "2.11.0"]
    assert world.json("builds", "list")["bytes"] < before + 2**20


def test_a_file_that_was_edited_in_one_build_is_not_shared_with_the_next(world):
    for minor in (9, 10):
        world.release(f"2.{minor}.0", files={"torch/shared.py": "A = 1"})
    world.run("builds", "add", "2.9")
    next(world.home.glob("builds/**/shared.py")).write_text("A = 2")
    world.run("builds", "add", "2.10")
    assert next(world.home.glob("builds/2.10*/**/shared.py")).read_text() == "A = 1"


@pytest.mark.parametrize("name", ["torch/../../../../escaped.py", "torch/damaged.py"])
def test_a_wheel_that_escapes_or_is_damaged_is_invalid(world, name):
    wheel = world.release("2.9.0", files={name: "INTACT = 1"})
    if "damaged" in name:
        wheel.write_bytes(wheel.read_bytes().replace(b"INTACT", b"BROKEN"))
    assert "is invalid" in world.run("builds", "add", "2.9", code=None).stderr
    assert not versions(world) and not [*world.home.rglob("escaped.py")]


def test_a_build_in_use_is_spared(world):
    world.history("pass", "pass")
    world.run("builds", "add", "2.9", "2.10")
    wait = "open('in', 'w'); input()"
    with world.start(
        "exec", "--torch", "2.9", "--", "python", "-c", wait, stdin=subprocess.PIPE
    ) as user:
        wait_for((world.folder / "in").exists)
        world.run("builds", "prune", "--max-size", "0")
        assert "in use" in world.refuses("builds", "remove", "2.9")
        user.communicate("\n")
    assert versions(world) == ["2.9.0"]


def test_a_killed_install_leaves_nothing_that_looks_complete(world):
    marker = world.folder / "importing"
    stall = (
        f"import os, time\nif not os.path.exists({str(marker)!r}):\n open({str(marker)!r}, 'w');"
        " time.sleep(3)\n"
    )
    world.release("2.9.0", files={"torch/core.py": stall + "def work(): pass"})
    with world.start("builds", "add", "2.9") as process:
        wait_for(marker.exists)
        process.kill()
    assert versions(world) == []
    world.run("builds", "add", "2.9")
    assert versions(world) == ["2.9.0"]


def test_transient_faults_are_retried(world, index):
    nightly(world, index, 1, 503, "truncated", "corrupt", None)
    index.faults["page"] = [429, None]
    world.run("builds", "add", "nightly")
    assert versions(world) == ["2.14.0.dev20260601+cpu"]


def test_the_pinned_triton_comes_from_beside_torch(world, index):
    triton = make_wheel(
        world.folder / "wheels", "triton", "3.8.0+git1234abcd", {"triton/__init__.py": ""}
    )
    index.add(triton.name, triton)
    nightly(world, index, 1, requires=["triton==3.8.0+git1234abcd"])
    world.repro("mine", "import triton", 'needs = ["triton"]')
    (result,) = world.results("mine", "--torch", "nightly")
    assert result["outcome"] == "pass"
    assert world.json("log", result["trial"])["build"]["triton"] == "3.8.0+git1234abcd"


def test_cached_builds_work_through_an_outage_and_others_are_an_error(world, index):
    nightly(world, index, 1)
    second = nightly(world, index, 2)
    world.repro()
    world.run("builds", "add", "2026-06-01")
    index.faults |= {"page": [503], second: [503]}
    assert world.outcomes("mine", "--torch", "2026-06-01") == ["pass"]
    assert "HTTP 503" in world.refuses("run", "mine", "--torch", "2026-06-02", code=3)


def test_delisted_nightlies_are_tried_by_their_direct_url(world, index):
    index.unlisted.add(nightly(world, index, 5))
    nightly(world, index, 20)
    assert "dev20260605" in world.run("builds", "add", "2026-06-05").stdout
    assert "expired" in world.refuses("builds", "add", "2026-06-01")


def test_doctor_names_what_is_wrong(world):
    world.release("2.9.0")
    assert {c["name"]: c["state"] for c in world.json("doctor", code=None)["checks"]}[
        "release index"
    ] == "ok"
    world.env["CXX"] = "no-such-compiler"
    assert "no-such-compiler" in world.run("doctor", code=3).stdout
