"""Healthy programs, many to a process, on a stand-in torch."""

from dataclasses import replace

import pytest

from regtrack.support.budget import Budget
from regtrack.tools.explain.experiments import Experiments, any_failure
from regtrack.tools.explain.screening import unreached
from regtrack.tracker.catalog.repro import load_repro
from regtrack.tracker.model.request import Instruments, Request, Variant
from tests.tracker.execution.test_sandbox import needs_bubblewrap

PROGRAMS = """import functools, os, sys, torch
@functools.cache
def patched(): __marks__.reached.add("the patch")
program_a = program_b = program_c = program_d = lambda: None
program_reaches = program_reaches_too = program_reaches_again = patched
def program_raises(): raise ValueError
def program_crashes(): os.abort()
globals()[f"program_{sys.argv[1]}"]()
"""


@pytest.mark.parametrize(
    ("names", "cleared", "processes"),
    [
        ("a b c d", "a b c d", 1),
        ("a reaches b reaches_too c", "a b c", 3),  # a cache would hide it from the second
        ("a raises b", "a b", 2),
        ("a crashes b", "", 2),
        ("reaches reaches_too reaches_again a", "", 2),
    ],
)
def test_only_a_program_that_ends_without_meeting_the_patch_is_cleared(
    world, session, names, cleared, processes
):
    world.release("2.12.0")
    request = Request(load_repro(world.write("programs.py", PROGRAMS)), "cpu")
    programs = {name: replace(request, variant=Variant(args=(name,))) for name in names.split()}
    with session._bench() as parts, parts.provider.use(parts.finder.one("2.12.0")) as build:
        trials = Experiments(parts.trials, world.home, request, any_failure, Budget(60), Budget())
        assert unreached(trials, build, Instruments(), programs) == set(cleared.split())
    assert trials.count == processes


@needs_bubblewrap
def test_bundled_programs_share_the_warm_parent_of_their_own_report_only(world, session):
    world.release("2.12.0")
    body = "import os, torch\nraise ValueError(os.path.dirname(os.environ['TRITON_HOME']))"
    world.repro("first", body, "reviewed = false")
    world.repro("second", body, "reviewed = false")
    bundled = Request(load_repro(world.write("bundled/program.py", body)), "cpu")
    with session._bench() as parts, parts.provider.use(parts.finder.one("2.12.0")) as build:
        first, second = (Request(parts.repros.find(name), "cpu") for name in ("first", "second"))
        requests = [first, parts.trials.in_place_of(first, bundled), second]
        trials = parts.trials.try_out(build, requests)
    assert [trial.mode for trial in trials] == ["sandbox"] * 3
    parents = [trial.failure.root.message.rpartition("/")[0] for trial in trials]
    assert parents[0] == parents[1] != parents[2]
