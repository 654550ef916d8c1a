"""Whole bisections of stand-in releases and nightlies."""

import random
import re
import shlex
import signal
from collections import Counter

import pytest

from regtrack import Session
from tests.support.wheels import torch_files, torch_wheel
from tests.support.world import SIGNATURE, WORK, wait_for


@pytest.fixture(autouse=True)
def _repro(world):
    world.repro("mine", WORK, SIGNATURE)


def day(number):
    return f"2.10.0.dev202606{number:02}+cpu"


def serve(world, index, behaviours, faults=None):
    for number, behaviour in behaviours.items():
        wheel = torch_wheel(world.folder / "wheels", day(number), behaviour)
        index.add(wheel.name, wheel, *(faults or {}).get(number, ()))
    world.env["REGTRACK_NIGHTLY_INDEX"] = index.root


def test_a_bug_that_came_and_went_is_refined_to_patch_releases(world):
    world.history("pass", "bug", "bug", "pass")
    world.release("2.11.1", "pass")
    assert world.transitions("mine") == [
        ("regressed", "2.9.0", "2.10.0"),
        ("fixed", "2.11.0", "2.11.1"),
    ]
    trials = world.json("show", "mine")["trials"]
    assert all(
        Counter(t["build"]["version"] for t in trials if t["mode"] == "cold")[v] > 1
        for v in ("2.9.0", "2.11.1")
    )
    report = world.run("bisect", "mine").stdout
    assert "Nightlies could not narrow" in report and "/compare/" in report
    again = world.run(*shlex.split(report.split("```sh\n")[1].splitlines()[0])[1:]).stdout
    assert "**Fixed** from 2.11.0 (bug) to 2.11.1 (pass)" in again
    assert len(world.json("show", "mine")["trials"]) == len(trials)


def test_builds_without_evidence_are_listed_and_never_named(world):
    world.history("pass", "other", "unimportable", "bug")
    assert world.transitions("mine") == [("regressed", "2.9.0", "2.12.0", "2.10.0", "2.11.0")]
    tried = {trial["build"]["version"] for trial in world.json("show", "mine")["trials"]}
    kept = {build["torch"] for build in world.json("builds", "list")["builds"]}
    assert tried == kept == {"2.9.0", "2.10.0", "2.12.0"}
    assert not [*world.home.glob("builds/2.11*")]


def test_a_script_that_fails_before_it_imports_torch_is_no_evidence_on_a_broken_build(world):
    world.history("pass", "unimportable")
    world.repro("early", "raise ValueError('size u1')", SIGNATURE)
    assert world.transitions("early", code=None) == []
    tried = {trial["build"]["version"] for trial in world.json("show", "early")["trials"]}
    assert tried == {"2.9.0"}


@pytest.mark.parametrize(
    ("history", "words"),
    [
        (("bug", "bug"), "never passes in this range"),
        (("pass", "pass"), "does not reproduce"),
        (("bug", "bug", "other"), "The error changed at 2.11.0"),
        (("pass", "other"), "--signature"),
    ],
)
def test_no_transition_is_said_plainly(world, history, words):
    world.history(*history)
    assert words in world.run("bisect", "mine", code=1).stdout


def test_the_offered_signature_finds_the_new_error(world):
    world.history("pass", "other")
    (change,) = world.json("bisect", "mine", code=1)["error_changes"]
    assert world.transitions("mine", "--signature", change["signature"]) == [
        ("regressed", "2.9.0", "2.10.0")
    ]


def test_a_signature_is_learned_from_the_newest_failure(world):
    world.history("other", "bug", "pass")
    found = world.json("bisect", world.write("bare.py", WORK))
    assert found["learned"] and found["signature"] == r"ValueError:size u\d+ is unknown"
    assert [(t["before"], t["after"]) for t in found["transitions"]] == [("2.10.0", "2.11.0")]


def test_the_default_range_is_eight_minor_releases(world):
    world.history(*["bug"] * 9, "pass")
    assert world.json("bisect", "mine")["start"] == "2.11.0"


def test_a_flaky_bug_is_measured_and_placed(world):
    counter = world.outside / "count"
    counter.write_text("")
    every_other = f"f = open({str(counter)!r}, 'a'); f.write('x'); assert f.tell() % 2 == 0, 'odd'"
    world.history("pass", "pass", every_other)
    found = world.json("bisect", "mine", "--signature", "AssertionError", "-j", "1")
    assert [(t["before"], t["after"]) for t in found["transitions"]] == [("2.10.0", "2.11.0")]
    assert found["flaky"]["bugs"] / found["flaky"]["trials"] == pytest.approx(0.5, abs=0.1)
    assert found["evidence"][1]["trials"]["pass"] >= found["flaky"]["passes_needed"] > 4


def test_releases_are_narrowed_to_days_through_the_indexs_faults(world, index):
    world.history("pass", "bug")
    behaviours = {n: "pass" if n < 9 else "bug" for n in range(1, 21) if n not in (8, 14)}
    serve(
        world,
        index,
        behaviours | {6: "unimportable"},
        {7: [403], 9: ["truncated", None], 10: [404], 11: ["corrupt"]},
    )
    assert world.transitions("mine") == [("regressed", day(5), day(9), day(6), day(7))]


def test_a_bug_that_lived_only_in_nightlies(world, index):
    world.history("pass", "pass")
    serve(world, index, {n: "bug" if n in (3, 4) else "pass" for n in range(1, 7)})
    assert world.transitions("mine") == [("regressed", day(2), day(3)), ("fixed", day(4), day(5))]


def test_nightlies_that_miss_the_change_do_not_replace_the_releases(world, index):
    world.history("pass", "bug")
    serve(world, index, {1: "bug", 2: "bug"})
    found = world.json("bisect", "mine")
    assert [(t["before"], t["after"]) for t in found["transitions"]] == [("2.9.0", "2.10.0")]
    assert "do not show the change" in " ".join(found["notes"])


def test_an_outage_is_an_error_and_no_skipped_build(world, index):
    serve(world, index, {1: "pass", 2: "bug", 3: "bug"}, {2: [503]})
    assert "HTTP 503" in world.refuses(
        "bisect", "mine", "--start", "2026-06-01", "--end", "2026-06-03", code=3
    )


def test_after_a_kill_no_finished_trial_is_repeated(world):
    marker = str(world.outside / "reached")
    stall = (
        f"import os, time; os.path.exists({marker!r}) or (open({marker!r}, 'w'), time.sleep(60))"
    )
    world.history("pass", stall, "bug", "bug")
    with world.start("bisect", "mine") as process:
        wait_for((world.outside / "reached").exists)
        process.kill()
    assert world.transitions("mine") == [("regressed", "2.10.0", "2.11.0")]
    counts = Counter(trial["build"]["version"] for trial in world.json("show", "mine")["trials"])
    assert counts["2.9.0"] == counts["2.12.0"] == 1


def test_many_repros_share_their_builds(world, index):
    serve(world, index, {n: "pass" if n < 4 else "bug" for n in range(1, 6)})
    for name in ("a", "b"):
        world.repro(name, WORK, SIGNATURE, 'tags = ["x"]')
    done = world.run("bisect", "--tag", "x", "--start", "2026-06-01")
    assert done.stdout.count(f"to {day(4)} (bug)") == 2
    first, second = done.stderr.split("Bisecting b")
    assert "Installing" in first and "Installing" not in second


def test_reversed_bounds_are_refused(world):
    world.history("pass", "bug")
    assert "not older" in world.refuses("bisect", "mine", "--start", "2.10", "--end", "2.9")


_LOADS = "import os\nassert not os.path.exists(__path__[0] + '/lib/broken.so')\n"


def _heavy(world, index, python_from, native_from, broken=0):
    """Twenty nightlies that are mostly a library, with a bug in Python or in that library."""
    library = random.Random(0).randbytes(200_000)
    reads = "if open(__file__.replace('core.py', 'lib/native.so'), 'rb').read(1) == b'b':"
    fails = "raise ValueError('size u3 is unknown')"
    for number in range(1, 21):
        files = {"torch/lib/native.so": (b"b" if number >= native_from else b"g") + library}
        behaviour = "bug" if number >= python_from else f"{reads} {fails}"
        if number == broken:
            files["torch/lib/broken.so"] = ""
        files["torch/__init__.py"] = _LOADS + torch_files(day(number))["torch/__init__.py"]
        wheel = torch_wheel(world.folder / "wheels", day(number), behaviour, files)
        index.add(wheel.name, wheel)
    world.env["REGTRACK_NIGHTLY_INDEX"] = index.root
    return world.transitions("mine", "--start", day(1), "--end", day(20))


def test_previews_spare_whole_wheels_and_are_never_stored(world, index):
    assert _heavy(world, index, 8, 99) == [("regressed", day(7), day(8))]
    world.transitions("mine", "--start", day(1), "--end", day(20))  # which adds no trial
    tried = Counter(trial["build"]["version"] for trial in world.json("show", "mine")["trials"])
    assert tried == {day(7): 4, day(8): 4, day(20): 1}
    ranges = [headers["Range"] for *_, headers in index.requests if "Range" in headers]
    assert ranges and all(re.fullmatch(r"bytes=\d+-\d+", each) for each in ranges)


def test_a_bare_script_whose_bug_was_fixed_is_previewed_too(world, index):
    world.repro("mine", WORK)
    library = random.Random(0).randbytes(200_000)
    for number in range(1, 21):
        files = {"torch/lib/native.so": library}
        wheel = torch_wheel(
            world.folder / "wheels", day(number), "bug" if number < 8 else "pass", files
        )
        index.add(wheel.name, wheel)
    world.env["REGTRACK_NIGHTLY_INDEX"] = index.root
    found = world.json("bisect", "mine", "--start", day(1), "--end", day(20))
    assert [(t["kind"], t["after"]) for t in found["transitions"]] == [("fixed", day(8))]
    assert found["signature"].startswith("ValueError")
    tried = {trial["build"]["version"] for trial in world.json("show", "mine")["trials"]}
    assert tried == {day(7), day(8), day(20)}


@pytest.mark.parametrize("python_from", [15, 99])
def test_a_cause_in_a_native_library_is_found_despite_the_previews(world, index, python_from):
    assert _heavy(world, index, python_from, 6) == [("regressed", day(5), day(6))]


@pytest.mark.parametrize(
    ("broken", "found"), [(8, (day(7), day(9), day(8))), (20, (day(7), day(8)))]
)
def test_a_library_that_does_not_load_is_stepped_around(world, index, broken, found):
    assert _heavy(world, index, 8, 99, broken) == [("regressed", *found)]
    tried = {trial["build"]["version"] for trial in world.json("show", "mine")["trials"]}
    assert day(broken) not in tried


def test_ctrl_c_shows_the_boundary_so_far_as_unconfirmed(world):
    marker = str(world.outside / "seen")
    second_time = f"os.path.exists({marker!r}) and time.sleep(60); open({marker!r}, 'w')"
    world.history(f"import os, time; {second_time}", "bug")
    with world.start("bisect", "mine") as process:
        line = next(line for line in process.stderr if "So far" in line)
        process.send_signal(signal.SIGINT)
        shown = process.communicate()[0]
    assert "regressed from 2.9.0 to 2.10.0" in line and process.returncode == 130
    assert "**Unconfirmed: regressed**" in shown and "**Regressed**" not in shown
    assert world.json("show", "mine")["bisections"] == []


@pytest.mark.usefixtures("session")
def test_ctrl_c_between_two_trials_shows_the_boundary_too(world):
    def press_ctrl_c(line):
        if "So far" in line:
            raise KeyboardInterrupt

    world.history("pass", "bug")
    shown = []
    with Session(progress=press_ctrl_c) as session, pytest.raises(KeyboardInterrupt):
        session.bisect("mine", each=shown.append)
    (transition,) = shown[0]["transitions"]
    assert (transition["after"], transition["confirmed"]) == ("2.10.0", False)


def test_a_search_that_its_budget_cut_short_claims_nothing(world, session):
    world.history("pass", "bug", "pass")
    found = session.bisect("mine", budget=0.01)
    assert (found["verdict"], found["ended"]) == ("cannot decide", "budget")


def test_before_does_not_reproduce_it_tries_the_releases_that_it_sampled_past(world):
    for version in ("2.9.0", "2.10.0", "2.10.1", "2.11.0"):
        world.release(version, "bug" if version == "2.10.0" else "pass")
    found = world.transitions(world.repro("mine", WORK + "assert True", SIGNATURE))
    assert found == [("regressed", "2.9.0", "2.10.0"), ("fixed", "2.10.0", "2.10.1")]
