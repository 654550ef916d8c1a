"""Tables and closing lines, as their readers take them."""

import csv
import json

import pytest

from regtrack.tracker.model.failures import Failure, Link
from tests.support.results import record
from tests.support.world import SIGNATURE, WORK
from tests.tracker.status.test_status import add, headlines, load

CLOSED = 'issue_state = "closed"'


def test_closed_but_failing_takes_a_failure_on_the_newest_build(world):
    add(world, "old", "bb", CLOSED)
    add(world, "new", "bbb", CLOSED)
    add(world, "fixed_later", "bbb", CLOSED, 'affected = { cpu = "<2.13" }')
    rows = {row.name: row for row in load(world).rows}
    assert [name for name in rows if rows[name].flag] == ["new"]
    assert "not run on 2.11.0" in rows["old"].detail


def test_what_a_header_expects_is_not_called_unreproduced(world):
    add(world, "a", "pp", 'affected = { cpu = ">=2.12" }')
    add(world, "b", "pp", 'affected = { cpu = ">=2.10" }')
    assert headlines(world) == ["not reproduced", "not affected on 2.9.0..2.10.0"]


def test_a_torch_that_lacks_a_name_does_not_make_a_repro_stale(session, world):
    world.history("pass")
    world.repro("mine", "import torch\ntorch.novelty()", SIGNATURE)
    session.run("mine", torch="2.9")
    assert headlines(world) == ["cannot run on 2.9.0"]


def test_exports_leave_out_patches_and_builds_without_results(session, world):
    add(world, "mine", "bb")
    add(world, "mine", "..p", overlay="try.diff")
    add(world, "gone", "...b")
    session.forget("gone")
    head, *rows = csv.reader(session.export(format="csv").splitlines())
    assert head[-3:] == ["failure", "2.9.0", "2.10.0"] and len(rows) == 1
    assert "try.diff" in session.export(format="csv", scripts=True)
    assert len(session.status()["builds"]) == 3


def test_a_bisections_controls_are_no_rows(session, world):
    world.history("pass", "bug")
    record(world.db, world.repro("mine", WORK, SIGNATURE), "pb")
    control = json.dumps({"control": True, "with": ["setuptools==81.0.0"]})
    record(world.db, world.repros / "mine.py", "p", variant=control)
    assert "setuptools" not in session.export(format="json")
    assert "setuptools==81.0.0" in session.export(format="json", scripts=True)


def _raised(message, function):
    return Failure(
        "exception", chain=(Link("AssertionError", message, frames=(("torch/a.py", 1, function),)),)
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("long " * 80 + "left", "f"), ("long " * 80 + "right", "f")),
        (("Could not guard on u0 (unhinted: u0)", "f"), ("Could not guard on u0", "g")),
        (("\n  target: aten.cat", "f"), ("\n  target: aten.sum", "f")),
        (("Bad\n Developer debug context: a", "f"), ("Bad\n Developer debug context: b", "f")),
    ],
)
def test_different_failures_read_differently(one, other):
    assert _raised(*one).summary() != _raised(*other).summary()
    assert len(_raised(*one).summary()) < 200


def test_a_run_ends_with_a_tally(world):
    world.history("bug")
    world.repro("mine", WORK, SIGNATURE)
    world.repro("fine", "import torch\nassert torch", SIGNATURE)
    assert world.run("run", "mine", "fine").stdout.endswith("2 trials: 1 bug, 1 pass.\n")
