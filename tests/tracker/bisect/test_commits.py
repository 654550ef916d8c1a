"""`--repo`, on a stand-in torch with a history in PyTorch's form."""

import pytest

from tests.support.clone import Clone
from tests.support.wheels import make_wheel, torch_files
from tests.support.world import SIGNATURE, WORK

BUG = "def work():\n    raise ValueError('size u3')\n"
RANGE = ("--start", "2026-06-01", "--end", "2026-06-02")


@pytest.fixture
def clone(world):
    world.repro("mine", WORK, SIGNATURE)
    world.env["REGTRACK_NIGHTLY_INDEX"] = str(world.folder / "nightlies")
    repository = Clone(world.folder / "pytorch")
    files = torch_files("0")
    del files["torch/version.py"]
    repository.land("Start", files | {"torch/old.py": "", "version.txt": "2.14.0a0"})
    return repository


def publish(world, clone, day, binary=None):
    version = f"2.14.0.dev202606{day:02}+cpu"
    files = {
        str(p.relative_to(clone.path)): p.read_text() for p in clone.path.glob("torch/**/*.py")
    }
    generated = torch_files(version, git=clone.nightly(f"2026-06-{day:02}"))["torch/version.py"]
    make_wheel(
        world.folder / "nightlies",
        "torch",
        version,
        files | {"torch/version.py": generated} | (binary or {}),
    )


def culprit(world, clone, code=0):
    (found,) = world.json("bisect", "mine", *RANGE, "--repo", clone.path, code=code)["transitions"]
    return found["culprit"]


def test_the_planted_commit_is_named_and_nothing_is_touched(world, clone):
    publish(world, clone, 1)
    clone.filler(3)
    decoy = clone.land("Break it for a while", {"torch/core.py": BUG})
    clone.filler(9)
    clone.revert(decoy)
    broken = clone.land("Import what is not there", {"torch/__init__.py": "import nowhere\n"})
    clone.revert(broken)
    clone.filler(2)
    planted = clone.land(
        "Move work",
        {"torch/core.py": "from .new import work\n", "torch/new.py": BUG, "torch/old.py": None},
    )
    clone.filler(3)
    publish(world, clone, 2)
    revert = clone.revert(planted)
    world.write("pytorch/torch/core.py", "unsaved work")
    before = clone.state()
    commit = culprit(world, clone)["commit"]
    assert (commit["sha"], commit["reverted_by"]) == (planted, revert)
    assert commit["title"] == f"Move work (#{commit['pull_request']})"
    assert commit["files"] == ["torch/core.py", "torch/new.py", "torch/old.py"]
    assert clone.state() == before
    assert world.outcomes("mine", "--torch", "2026-06-01..2026-06-02") == ["pass", "bug"]
    assert world.outcomes(
        "mine", "--repo", clone.path, "--torch", f"pr:{commit['pull_request']}", "--torch", revert
    ) == ["bug", "pass"]


def test_a_cause_in_compiled_code_names_no_python_commit(world, clone):
    clone.land("Call the kernel", {"torch/core.py": "from .lib.kernel import work\n"})
    publish(world, clone, 1, {"torch/lib/kernel.py": "def work(): pass"})
    clone.filler(3)
    compiled = clone.land("Change the kernel", {"aten/kernel.cpp": "// changed"})
    clone.filler(3)
    publish(world, clone, 2, {"torch/lib/kernel.py": BUG})
    found = culprit(world, clone)
    assert found["commit"] is None
    assert [commit["sha"] for commit in found["candidates"]] == [compiled]


def test_a_stretch_that_cannot_run_is_listed(world, clone):
    start = (clone.path / "torch/__init__.py").read_text()
    publish(world, clone, 1)
    stretch = [
        clone.land("Break the import", {"torch/__init__.py": "import nowhere\n"}),
        clone.land("Plant", {"torch/core.py": BUG}),
        clone.land("Mend the import", {"torch/__init__.py": start}),
    ]
    publish(world, clone, 2)
    found = culprit(world, clone)
    assert found["commit"] is None
    assert [commit["sha"] for commit in found["candidates"]] == stretch


def test_a_shallow_checkout_gets_the_command_that_mends_it(world, clone):
    publish(world, clone, 1)
    planted = clone.land("Plant", {"torch/core.py": BUG})
    publish(world, clone, 2)
    clone.filler(2)
    clone.git("clone", "-q", "--depth", "1", clone.path.as_uri(), "../shallow")
    error = world.refuses("bisect", "mine", *RANGE, "--repo", "shallow")
    words = error.split("Run: git -C shallow ")[1].split()
    assert "--unshallow" in words
    clone.git("-C", "../shallow", *words)
    assert planted[:12] in world.run("bisect", "mine", *RANGE, "--repo", "shallow").stdout


def test_containing_allows_for_reverts_and_cherry_picks(world, clone):
    clone.git("branch", "release/2.13")
    change = clone.land("Fix", {"torch/fix.py": ""})
    revert = clone.revert(change)
    clone.nightly("2026-06-01")
    clone.git("cherry-pick", change)
    clone.nightly("2026-06-02")
    clone.git("checkout", "-q", "release/2.13")
    clone.git("tag", "v2.13.0")
    clone.git("cherry-pick", "-x", change)
    clone.git("tag", "v2.13.1")
    found = world.json("builds", "containing", change, "--repo", clone.path)
    assert (found["nightly"], found["release"], found["cherry_picked"]) == (
        "2026-06-02",
        "2.13.1",
        True,
    )
    assert found["reverted_by"] == [revert]


def test_explain_lists_the_commits_that_touched_the_function(world, clone):
    publish(world, clone, 1)
    planted = clone.land("Plant", {"torch/core.py": BUG})
    clone.land("Touch the file only", {"torch/core.py": BUG + "OTHER = 1\n"})
    publish(world, clone, 2)
    found = world.json("explain", "mine", *RANGE, "--repo", clone.path)
    assert [commit["sha"] for commit in found["commits"]] == [planted]


def test_containing_sees_a_revert_made_on_a_release_branch(world, clone):
    change = clone.land("Fix", {"torch/fix.py": ""})
    clone.nightly("2026-06-01")
    clone.git("checkout", "-q", "-b", "release/2.13")
    clone.land("[cherry-pick] revert #1002 on release", {"torch/fix.py": None})
    clone.git("tag", "v2.13.0")
    clone.git("checkout", "-q", "main")
    clone.git("tag", "v2.14.0")
    assert world.json("builds", "containing", change, "--repo", clone.path)["release"] == "2.14.0"


def test_two_nightlies_are_linked_by_their_commits_on_main(world, clone):
    before = clone.git("rev-parse", "main")
    publish(world, clone, 1)
    after = clone.land("Plant", {"torch/core.py": BUG})
    publish(world, clone, 2)
    (found,) = world.json("bisect", "mine", *RANGE, "--repo", clone.path)["transitions"]
    assert found["compare"].endswith(f"/compare/{before}...{after}")
    (found,) = world.json("bisect", "mine", *RANGE)["transitions"]
    assert found["compare_is_nightly"] and before not in found["compare"]
