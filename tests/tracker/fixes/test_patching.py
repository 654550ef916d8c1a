"""Users' own fixes and --patch, on stand-in builds. tests/real has the bundled fixes."""

import re

import pytest

import fixes
from tests.support.wheels import BEHAVIOURS
from tests.support.world import SIGNATURE, WORK

FIX = '''
    """Make work() work."""
    import fixes, torch
    def plan():
        if torch.__version__ == "2.10.0":
            raise fixes.NotNeeded("it works")
        if torch.__version__ == "2.11.0":
            raise fixes.Incompatible("work() changed")
        return [fixes.Patch(torch, "work", lambda: None), fixes.Patch(torch, "patched", True)]
'''
DIFF = """\
--- a/torch/core.py
+++ b/torch/core.py
@@ -1,2 +1,2 @@
 def work():
-    raise ValueError('size u3 is unknown')
+    pass
--- a/test/test_core.py
+++ b/test/test_core.py
@@ -1 +1 @@
-old
+new
"""


@pytest.fixture(autouse=True)
def _history(world):
    world.history("bug", "pass", "bug")
    world.repro("mine", WORK, SIGNATURE, 'fixes = ["cure"]', 'tags = ["x"]')
    world.env["REGTRACK_FIXES"] = str(world.write("own/cure.py", FIX).parent)


def test_the_real_outcome_is_reported_with_the_fixes_that_applied(world):
    results = world.results("mine", "--compare-fixes", "--torch", "2.9..2.11")
    assert [(r["outcome"], r["fixes"]) for r in results[1::2]] == [
        ("pass", ["cure"]),
        ("pass", []),
        ("bug", []),
    ]
    assert [r["outcome"] for r in results[::2]] == ["bug", "pass", "bug"]
    assert "incompatible" in world.run("run", "mine", "--fixes", "--torch", "2.11").stderr
    assert "work() changed" in world.refuses("run", "mine", "--fix", "cure", "--torch", "2.11")
    assert world.transitions("mine", "--fixes") == [("regressed", "2.10.0", "2.11.0")]
    world.run("exec", "--torch", "2.9", "--fixes", "--", "python", "-c", WORK)


def test_the_verdict_on_each_build(world):
    def verdicts():
        found = world.json("fixes", "--fix", "cure", "--tag", "x", "--torch", "2.9..2.11")
        assert all(row["confirmed"] for row in found["results"])
        return [row["verdict"] for row in found["results"]]

    assert verdicts() == ["cures", "not needed", "stopped working"]
    world.repro("victim", "import torch; assert not hasattr(torch, 'patched')", 'tags = ["x"]')
    assert verdicts()[0] == "breaks"


def test_one_pass_with_a_fix_is_an_unconfirmed_cure(world):
    def claims():
        (row,) = world.json("fixes", "--fix", "cure")["results"]
        (state,) = world.json("status")["repros"]
        return row["verdict"], row["confirmed"], state["headline"], state["confirmed"]

    world.results("mine", "--compare-fixes", "--torch", "2.9")
    assert claims() == ("cures", False, "cured by a fix (unconfirmed)", False)
    assert "cures (unconfirmed)" in world.run("fixes", "--fix", "cure").stdout
    world.results("mine", "--compare-fixes", "--torch", "2.9", "--repeat", "3")
    assert claims() == ("cures", True, "cured by a fix", True)


@pytest.mark.parametrize("lucky_on_stock", [0, 1])
def test_a_fix_that_does_nothing_is_not_credited_with_a_lucky_pass(world, lucky_on_stock):
    """The bug hides in the first two runs with the fix, and perhaps in the first without it."""
    script = f"""
        import torch
        side, lucky = ("patched", 2) if hasattr(torch, "patched") else ("stock", {lucky_on_stock})
        with open({str(world.outside)!r} + "/" + side, "ab", buffering=0) as runs:
            runs.write(b".")
            if runs.tell() > lucky:
                raise ValueError("size u3 is unknown")
    """
    world.repro("mine", script, SIGNATURE, 'fixes = ["cure"]', 'tags = ["x"]')
    (row,) = world.json("fixes", "--fix", "cure", "--tag", "x", "--torch", "2.9")["results"]
    assert row["verdict"] == "stopped working"


def test_a_fix_never_half_applies_and_a_context_undoes_it(world):
    world.write(
        "own/half.py",
        "import fixes, torch\ndef plan(): return [fixes.Patch(torch, 'x', 1), fixes.Patch(int,"
        " 'x', 1)]",
    )
    body = f"""
        import fixes, torch
        fixes.register({str(world.folder / "own")!r})
        stock = torch.work
        assert fixes.apply("half")[0].status == "incompatible" and not hasattr(torch, "x")
        with fixes.applied("cure") as first:
            patched = torch.work
            assert fixes.apply("cure") == first and torch.work is patched is not stock
        assert torch.work is stock and not hasattr(torch, "patched")
    """
    assert world.outcomes(world.write("user.py", body), "--torch", "2.9") == ["pass"]


def test_a_patch_lies_over_the_build_and_leaves_it_alone(world):
    (world.folder / "pr.diff").write_bytes(DIFF.replace("\n", "\r\n").encode("utf-8-sig"))
    assert world.outcomes("mine", "--torch", "2.9", "--patch", "pr.diff") == ["pass"]
    assert world.outcomes("mine", "--torch", "2.9", "--torch", "2.11", "--missing") == [
        "bug",
        "bug",
    ]


def test_a_patch_that_cannot_be_used_is_refused_with_the_reason(world):
    diffs = {
        "compiled code": DIFF.replace("test/test_core.py", "aten/Kernel.cpp"),
        "does not apply": DIFF.replace("u3", "u4"),
        "not a unified diff": "hello",
        "changes nothing": DIFF.replace("torch/core.py", "docs/core.py"),
    }
    for words, text in diffs.items():
        (world.folder / "pr.diff").write_text(text)
        assert words in world.refuses("run", "mine", "--torch", "2.9", "--patch", "pr.diff")


def test_a_diff_cannot_be_registered_as_a_fix(tmp_path):
    (diff := tmp_path / "x.diff").write_text("--- a/torch/core.py\n")
    with pytest.raises(ValueError, match="fixes make"):
        fixes.register(diff)


def test_a_patch_may_come_from_standard_input(world):
    assert " pass " in world.run("run", "mine", "--patch", "-", stdin=DIFF).stdout


def test_a_tree_that_is_not_built_points_to_the_flag_that_lays_it_over_a_build(world):
    world.repro("mine")
    world.write("pytorch/torch/__init__.py", "")
    assert "--repo" in world.refuses("run", "mine", "--torch", "pytorch")


def test_an_exported_fix_of_one_line_is_short_and_patches_only_its_own_code(world):
    world.release("2.12.0", "other")
    world.run("fixes", "make", world.write("small.diff", DIFF), "--torch", "2.9")
    exported = world.run("fixes", "export", "small").stdout.strip()
    assert len((world.folder / exported).read_text().splitlines()) < 110
    script = world.write("work.py", WORK)
    for version, status in (("2.9", "applied"), ("2.10", "not needed"), ("2.12", "incompatible")):
        with world.start("exec", "--torch", version, "python", exported, script) as process:
            said = process.communicate()[1]
        assert f"small: {status}" in said and process.returncode == (status == "incompatible")


def test_a_fix_that_was_just_made_shows_what_it_cures(world):
    world.run("fixes", "make", world.write("small.diff", DIFF), "--torch", "2.9")
    (row,) = world.json("fixes", "--fix", "small", "--tag", "x", "--torch", "2.9")["results"]
    assert row["verdict"] == "cures"


def test_compared_fixes_keep_a_stock_column_beside_a_patch(world):
    world.release("2.9.0", "bug")
    lines = ["--- a/torch/core.py", "+++ b/torch/core.py", "@@ -1,2 +1,2 @@", " def work():"]
    lines += [f"-    {BEHAVIOURS['bug']}", "+    pass", ""]
    patch = world.write("cure.diff", "\n".join(lines))
    printed = world.run("run", world.repro(), "--compare-fixes", "--patch", patch).stdout
    head, row = (re.split(r"  +", line) for line in printed.splitlines()[:2])
    assert [*zip(head[3:6], row[3:6], strict=True)] == [
        ("stock", "bug"),
        ("patch alone", "pass"),
        ("patch and fixes", "pass"),
    ]
