"""A sweep claims no more than its trials show, with or without time to spare."""

import pytest

from tests.support.backlog import Poster, by_number, releases, report
from tests.tracker.execution.test_sandbox import needs_bubblewrap

pytestmark = needs_bubblewrap


@pytest.fixture(autouse=True)
def _history(world):
    releases(world)


def showing(world, runs):
    """Code that lets a live bug show only in these runs, counted from 1."""
    count = world.write("outside/count", "")
    return (
        f"f = open({str(count)!r}, 'a'); f.write('x'); f.flush()\nif f.tell() not in {runs}: exit()"
    )


def test_what_the_budget_cut_short_waits_for_the_next_sweep(world, github):
    github.add(1, report("fixed"))
    github.add(2, report("new", "2.10.0"))
    done = world.run("sweep", "label:x", "--budget", "1")
    assert "fixed (unconfirmed)" in done.stdout and "regressed" not in done.stdout
    post = Poster(world, github)
    assert post() == [("comment", 2)]
    found = by_number(world.json("sweep", "label:x"))
    assert (found[1]["fixed_in"], found[2]["regressed"]) == ("2.10.0", "from 2.9.0 to 2.10.0")
    assert post() == [("comment", 1), ("close", 1)]


@pytest.mark.parametrize("budget", ["1", "600"])
def test_a_bug_that_shows_once_is_not_fixed(world, github, budget):
    github.add(1, report("live", more=showing(world, "range(1, 999, 4)")))
    (found,) = world.json("sweep", "label:x", "--budget", budget)["issues"]
    assert found["finding"] in ("unconfirmed", "reproduces") and not found["regressed"]
    assert ("close", 1) not in Poster(world, github)()


def test_no_issue_is_closed_over_a_newer_report_or_a_script_that_still_fails(world, github):
    github.add(1, report("fixed", "2.12.0"))
    github.add(2, report("fixed", more="a = 1"), [f"This fails too:\n{report('live')}"])
    github.add(3, report("fixed", more="a = 2"))
    world.run("import", "3")
    github.issues[3]["comments"].append(report("live"))
    found = by_number(world.json("sweep", "label:x", "--budget", 1))
    assert [found[number]["finding"] for number in (2, 3)] == ["reproduces"] * 2
    del github.issues[2], github.issues[3]
    found = by_number(world.json("sweep", "label:x"))
    assert "newer build" in found[1]["doubt"]
    assert not any(issue["closable"] for issue in found.values()) and not Poster(world, github)()


def test_a_hang_is_not_erased_by_a_quick_run(world, github):
    code = f"import torch, time\n{showing(world, '(1, 2, 3)')}\ntime.sleep(60)\ntorch.work('a')"
    world.write(
        "saved/a.py",
        f"# /// script\n# [tool.regtrack]\n# signature = {{ type = 'hang' }}\n# ///\n{code}",
    )
    (found,) = world.json("sweep", "saved", "--timeout", "2", "--budget", "30")["issues"]
    assert found["finding"] == "reproduces"


def test_a_failure_that_only_regtracks_hooks_cause_is_not_reproduced(world, github):
    github.add(1, report("live", more="import os\nif 'REGTRACK_TRIAL' not in os.environ: exit()"))
    (found,) = world.json("sweep", "label:x", "--budget", "1")["issues"]
    assert found["finding"] == "unconfirmed" and "hooks" in found["detail"]
