"""Bisecting numbers and packages, on a stand-in torch."""

import shutil

from tests.support.wheels import make_wheel
from tests.support.world import SIGNATURE, WORK, outcomes


def reporting(world, *numbers):
    world.history(*(f"print('regtrack-metric steps {n}')" if n else "other" for n in numbers))


def test_each_step_of_a_scripts_own_number_is_found(world, session):
    reporting(world, 10, 10, 20, None, 20, 12)
    world.repro()
    found = session.bisect("mine", metric="steps", start="2.9")
    steps = [(t["kind"], t["before"], t["after"], t["from"], t["to"]) for t in found["transitions"]]
    assert steps == [
        ("changed", "2.10.0", "2.11.0", 10, 20),
        ("changed", "2.13.0", "2.14.0", 20, 12),
    ]
    assert "steps" in session.export(format="html")


def test_a_count_that_a_build_cannot_give_is_missing(world, session):
    world.history("pass", "pass")
    world.repro()
    assert session.run("mine")["results"][0]["metrics"] == {}
    assert session.bisect("mine", metric="graph-breaks", start="2.9")["verdict"] == "no evidence"


def test_going_over_a_limit_is_the_bug(world, session):
    reporting(world, 10, 20)
    world.repro("mine", WORK, "limits = { steps = 15 }")
    assert outcomes(session.run("mine", torch=["2.9", "2.10"])) == ["pass", "bug"]
    assert session.status()["repros"][0]["state"] == "regressed"
    compared = session.compare("mine", torch=["2.9", "2.10"])
    assert compared["metrics"]["steps"] == [10, 20]


def test_another_packages_releases_are_bisected(world, session, monkeypatch):
    folder = world.folder / "index"
    shutil.copytree(world.env["UV_DEFAULT_INDEX"].removeprefix("file://"), folder)
    monkeypatch.setenv("UV_DEFAULT_INDEX", folder.as_uri())
    with (folder / "sidecar" / "index.html").open("a") as page:
        for n in range(2, 7):
            files = {"sidecar/__init__.py": f"VALUE = {6 + n}"}
            name = make_wheel(folder / "sidecar", "sidecar", f"{n}.0", files).name
            page.write(f'<a href="{name}">{name}</a>')
    world.release("2.12.0", "bug")
    world.repro("mine", "import sidecar, torch\nif sidecar.VALUE > 9: torch.work()", SIGNATURE)
    (found,) = session.bisect("mine", package="sidecar", torch="2.12", start="1.0")["transitions"]
    assert (found["kind"], found["before"], found["after"]) == ("regressed", "3.0", "4.0")


def test_memory_counts_what_was_allocated_and_not_mapped_files(world, session):
    (library := world.folder / "library").write_bytes(b"x" * 60_000_000)
    mapped = f"import mmap, torch\nfile = open({str(library)!r}, 'rb')\n"
    mapped += "torch.held = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)\n"
    mapped += "torch.held.find(b'y')"
    world.history("pass")
    bodies = {"idle": WORK, "mapped": mapped, "held": "import torch\nlen(b'x' * 60_000_000)"}
    for name, body in bodies.items():
        world.repro(name, body)
    results = session.run([*bodies], measure=["memory"])["results"]
    peaks = {result["repro"]: result["metrics"]["memory"] for result in results}
    assert abs(peaks["mapped"] - peaks["idle"]) < 20e6 and peaks["held"] - peaks["idle"] > 40e6
