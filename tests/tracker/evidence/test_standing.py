"""What may be claimed from a history, and how often a flaky bug fools that."""

import itertools
import random
from collections import Counter
from pathlib import Path

import pytest

from regtrack.tracker.bisect.line import Line, Policy, search
from regtrack.tracker.catalog.repro import repro_from
from regtrack.tracker.comments.claims import verdict
from regtrack.tracker.evidence.history import History
from regtrack.tracker.evidence.standing import Doubt, standing_of
from regtrack.tracker.model.failures import Failure
from regtrack.tracker.model.machine import Machine
from regtrack.tracker.model.trial import BuildInfo, Details, Trial
from regtrack.worker.protocol import VERSION
from tests.support.simulations import one_by_one
from tests.support.world import WORK, with_header

BUG = Failure.of("ValueError", "size u3")


def trial(version, letter, mode="cold", worker=VERSION, machine=None):
    build = BuildInfo(version, version, "cpu", "", "3.11", None, None, None)
    about = {"repro": "a", "revision": "", "variant": "", "asked_device": "cpu", "device": "cpu"}
    failure = BUG if letter == "b" else None
    ran = {"started": 0, "duration": 1, "mode": mode, "machine": machine or Machine()}
    return Trial(build=build, failure=failure, details=Details(worker=worker), **about, **ran)


def trials(*builds, **how):
    """Each word has the trials of one release, from 2.9.0 on."""
    versions = (f"2.{minor}.0" for minor in itertools.count(9))
    return [trial(v, c, **how) for v, word in zip(versions, builds, strict=False) for c in word]


def standing(ran, *keys, device="cpu"):
    repro = repro_from(with_header(WORK, *keys), Path("a.py"))
    found = standing_of(History.of(ran, None), repro, device, None)
    return found, verdict(found, repro, device, None)


@pytest.mark.parametrize(
    ("builds", "state", "is_confirmed"),
    [
        (["bbbb", "pppp"], "fixed", True),
        (["bbbb", "p", "pppp"], "fixed", True),
        (["pppp", "bbbb"], "regressed", True),
        (["b", "pppp"], "fixed", False),
        (["bbbb", "ppp"], "fixed", False),
        (["p", "bbbb"], "regressed", False),
        (["bbbb", "p", "b", "pppp"], "fixed", False),
        (["bbbp" * 5, "pppp"], "fixed", False),
        (["bbbp" * 5, "p" * 9], "fixed", True),
    ],
)
def test_a_transition_takes_both_sides(builds, state, is_confirmed):
    found, words = standing(trials(*builds))
    assert (found.state, found.is_confirmed) == (state, is_confirmed)
    assert ("unconfirmed" in words) != is_confirmed
    assert (" fixed " in words or "regressed" in words) == is_confirmed


@pytest.mark.parametrize("how", [{"mode": "warm"}, {"worker": VERSION - 1}])
def test_forks_and_older_workers_confirm_nothing(how):
    assert standing(trials("bbbb", "pppp", **how))[0].doubt == Doubt.UNCONFIRMED


def test_a_pass_on_another_machine_confirms_no_fix():
    passes = [trial("2.10.0", "p", machine=Machine(architecture="aarch64"))] * 4
    assert not standing([*trials("bbbb"), *passes])[0].is_confirmed


@pytest.mark.parametrize(
    ("reported", "device", "doubt"),
    [
        ('torch = "2.10.0+cu128"', "cpu", None),
        ('torch = "2.11.0.dev20260101"', "cpu", Doubt.NEWER_REPORT),
        ("scripts = 2", "cpu", Doubt.OTHER_SCRIPTS),
        ('device = "cuda"', "cpu", Doubt.OTHER_DEVICE),
        ('device = "cuda"', "cuda-sim", Doubt.OTHER_DEVICE),
        ('device = "cuda"', "cuda", None),
    ],
)
def test_what_keeps_a_fixed_issue_open(reported, device, doubt):
    found, _ = standing(trials("bbbb", "pppp"), f"reported = {{ {reported} }}", device=device)
    assert (found.doubt, found.can_be_closed) == (doubt, doubt is None)


def searched(chance, size, policy):
    """The trials of a search over releases that all show a bug in 30% of runs."""
    ran = []

    def probe(place, count, cold):
        letters = ("b" if chance.random() < 0.3 else "p" for _ in range(count))
        new = [trial(f"2.{9 + place}.0", letter) for letter in letters]
        ran.extend(new)
        return [each.sample(None) for each in new]

    line = Line(size, one_by_one(probe), landmarks=range(size), here=Machine().key)
    found = search(line, policy)
    return ran, found


@pytest.mark.parametrize(
    ("size", "policy"),
    [(2, Policy(max_repeat=4, insist=False)), (2, Policy()), (8, Policy())],
    ids=["a sweep with no budget", "two releases", "eight releases"],
)
def test_a_bug_that_shows_in_30_percent_of_runs_is_not_called_fixed_or_regressed(size, policy):
    chance = random.Random(0)
    claims = Counter()
    for _ in range(500):
        ran, found = searched(chance, size, policy)
        said, _ = standing(ran)
        claims[said.state] += said.is_confirmed
        claims.update(f"bisect {each.kind}" for each in found.boundaries if each.confirmed)
    false = ["fixed", "regressed", "back again", "bisect fixed", "bisect regressed"]
    assert max(claims[claim] for claim in false) < 5, claims
