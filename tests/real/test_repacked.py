"""A real wheel repacked into nightlies with planted changes. `nox -s slow` runs these."""

import zipfile

import pytest

from tests.support.clone import Clone
from tests.support.planted import GOOD, MODULE, PLANTED, REPRO, serve_nightlies, version
from tests.support.wheels import Repacker, real_wheel

pytestmark = [pytest.mark.real, pytest.mark.slow]


@pytest.fixture
def own(real):
    """Its own home, so that made-up nightlies stay out of the shared cache."""
    real.env |= {"REGTRACK_HOME": str(real.folder / "home"), "REGTRACK_RELEASE_INDEX": "off"}
    real.write("mine/mine.py", REPRO)
    yield real
    real.run("builds", "prune", "--max-size", "0")


def test_the_exact_days_are_named_through_the_indexs_faults(own, index):
    serve_nightlies(index, own.folder / "wheels", faults=True)
    own.env["REGTRACK_NIGHTLY_INDEX"] = index.root
    found = own.transitions("mine", "--start", "2026-06-01", "--end", "2026-06-24")
    assert found == [("regressed", version(6), version(7)), ("fixed", version(17), version(18))]


def test_the_planted_commit_is_named_unless_the_cause_is_compiled(own):
    wheel, clone = real_wheel(), Clone(own.folder / "pytorch")
    with zipfile.ZipFile(wheel) as archive:
        tree = [n for n in archive.namelist() if n.startswith("torch/") and n.endswith(".py")]
        archive.extractall(clone.path, set(tree) - {"torch/version.py"})
    repacker = Repacker(wheel, own.folder / "base", [MODULE])
    stock = (clone.path / MODULE).read_text()
    own.env["REGTRACK_NIGHTLY_INDEX"] = str(own.folder / "nightlies")

    def publish(day, binaries):
        changed = [clone.path / MODULE, *clone.path.glob("torch/_filler_*.py")]
        files = {str(path.relative_to(clone.path)): path.read_text() for path in changed}
        git = clone.nightly(f"2026-06-{day:02}")
        repacker.repack(own.folder / "nightlies", version(day), files | binaries, git)

    clone.land("Start", {MODULE: stock + GOOD})
    publish(1, {})
    clone.filler(24)
    broken = clone.land("Import what is not there", {MODULE: stock + "import nowhere\n"})
    clone.filler(4)
    clone.revert(broken)
    clone.filler(6)
    planted = clone.land("Tighten a check", {MODULE: stock + PLANTED})
    clone.filler(20)
    publish(2, {})
    revert = clone.revert(planted)
    publish(3, {})
    clone.filler(3)
    compiled = clone.land("Change a kernel", {"aten/src/ATen/Kernel.cpp": "// changed"})
    clone.filler(3)
    publish(4, {"torch/lib/planted.so": b""})

    def culprit(start, end):
        bounds = ("--start", f"2026-06-0{start}", "--end", f"2026-06-0{end}")
        return own.json("bisect", "mine", *bounds, "--repo", clone.path)["transitions"][0][
            "culprit"
        ]

    before, named = clone.state(), culprit(1, 2)["commit"]
    assert (named["sha"], named["reverted_by"], named["files"]) == (planted, revert, [MODULE])
    outside = culprit(3, 4)
    assert outside["commit"] is None and [c["sha"] for c in outside["candidates"]] == [compiled]
    assert clone.state() == before
