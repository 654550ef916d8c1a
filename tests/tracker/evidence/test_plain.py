"""Plain trials, and the answers that rest on more than one trial."""

import pytest

from regtrack import RegtrackError
from tests.support.results import record
from tests.support.world import SIGNATURE, WORK, outcomes

IS_HOOKED = "'_regtrack_worker' in __import__('sys').modules"


def modes(session, name="mine"):
    return [(t["build"]["version"], t["mode"]) for t in session.show(name)["trials"]]


def test_a_plain_trial_has_no_hook_and_is_stored_as_its_own_kind(world, session):
    world.history("bug")
    world.repro("mine", f"assert not {IS_HOOKED}\n{WORK}", SIGNATURE)
    world.repro("exits", "raise SystemExit(4)", SIGNATURE)
    world.repro("ends", "open('left', 'w')", SIGNATURE)
    batch = session.run(["mine", "exits", "ends"], plain=True)
    assert outcomes(batch) == ["bug", "other", "pass"]
    assert modes(session) == [("2.9.0", "plain")] and not (world.repros / "left").exists()
    assert outcomes(session.run("mine", missing=True)) == ["other"]
    assert "--plain" in world.refuses("run", "mine", "--plain", "--oracle", "eager")


def test_plain_python_confirms_both_ends_of_a_boundary(world, session):
    world.history("pass", "bug")
    world.repro("mine", WORK, SIGNATURE)
    assert session.bisect("mine")["transitions"][0]["confirmed"]
    assert {("2.9.0", "plain"), ("2.10.0", "plain")} <= set(modes(session))


def test_a_failure_that_shows_only_with_hooks_is_the_tools_trouble(world, session):
    world.history("pass", f"if {IS_HOOKED}: raise ValueError('size u3')")
    world.repro("mine", WORK, SIGNATURE)
    with pytest.raises(RegtrackError, match="never under plain Python"):
        session.bisect("mine")


def test_a_plain_exit_of_0_does_not_overrule_an_oracle(world, session):
    world.history("pass", "bug")
    swallows = "import torch\ntry: torch.work()\nexcept ValueError: pass"
    world.repro("mine", swallows, SIGNATURE, 'oracle = ["caught"]')
    assert outcomes(session.run("mine", plain=True)) == ["skip"]
    (found,) = session.bisect("mine")["transitions"]
    assert (found["kind"], found["confirmed"]) == ("regressed", True)


def test_the_gate_stays_red_when_a_job_is_retried(world):
    world.history("bug")
    world.repro("mine", WORK, SIGNATURE, 'affected = { cpu = "<2.9" }')
    for _ in range(2):
        world.run("run", "mine", "--missing", "--check", code=1)


def test_the_gate_sees_a_flaky_regression_that_one_cold_run_misses(world):
    count = world.write("outside/count", "")
    counted = f"f = open({str(count)!r}, 'a'); f.write('x')"
    world.history(f"{counted}\n    if f.tell() % 4 == 1: raise ValueError('size u3')")
    world.repro("mine", WORK, SIGNATURE, 'affected = { cpu = "<2.9" }')
    world.repro("makes_it_warm", "import torch")
    assert world.json("run", "mine", "makes_it_warm", "--check", "-j", "1", code=1)["flaky"]


def test_a_finding_with_another_package_is_not_about_the_stock_build(world, session):
    world.history("bug")
    world.repro("mine", "unused = 1\n" + WORK, SIGNATURE)
    session.run("mine")
    session.reduce("mine", packages=["sidecar"], output=world.folder / "with.py")
    assert "unused" in world.run("export", "--format", "html").stdout
    assert not session.status()["repros"][0].get("reduced")


def test_a_closed_issue_that_fails_otherwise_is_still_failing(world, session):
    issue = 'issue = "https://github.com/pytorch/pytorch/issues/1"'
    record(world.db, world.repro("mine", WORK, SIGNATURE, issue, 'issue_state = "closed"'), "bo")
    assert "Closed but still failing" in world.run("export", "--format", "markdown").stdout


def test_an_indented_header_is_read_unless_it_is_an_example(world, session):
    world.history("other")
    header = f"  # /// script\n  # [tool.regtrack]\n  # {SIGNATURE}\n  # ///\n"
    paths = [world.folder / name for name in ("indented.py", "example.py")]
    paths[0].write_text(header + WORK)
    paths[1].write_text(f'"""\n{header}"""\n{WORK}')
    assert outcomes(session.run(paths)) == ["other", "bug"]
