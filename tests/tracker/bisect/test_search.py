"""The pure searches, over made-up histories."""

import math
import random
from collections import Counter
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from regtrack.tools.explain.cures import CureSearch, Effect
from regtrack.tracker.bisect.line import Line, Policy, search
from regtrack.tracker.model.sample import Sample
from tests.support.simulations import flaky_search, noisy_search, one_by_one

EVIDENCE = ("pass", "bug")


def run(size, outcome, policy=None, **options):
    probes = Counter()

    def probe(place, count, cold):
        probes[place] += count
        return [Sample(outcome(place, cold), cold) for _ in range(count)]

    return search(Line(size, one_by_one(probe), **options), policy or Policy()), probes


@given(
    st.lists(
        st.sampled_from([*EVIDENCE, *EVIDENCE, "other", "skip", "unusable"]),
        min_size=2,
        max_size=80,
    )
)
def test_every_reported_range_holds_a_true_transition(history):
    found, probes = run(len(history), lambda place, _: history[place])
    for boundary in found.boundaries:
        ends = history[boundary.before], history[boundary.after]
        assert ends == (("bug", "pass") if boundary.kind == "fixed" else ("pass", "bug"))
        between = range(boundary.before + 1, boundary.after)
        assert all(probes[place] and history[place] not in EVIDENCE for place in between)
        assert boundary.confirmed and probes[boundary.before] > 1 and probes[boundary.after] > 1
    if {history[0], history[-1]} == set(EVIDENCE):
        assert found.boundaries


@given(st.integers(2, 3000), st.data())
def test_without_gaps_it_takes_about_log2_builds(size, data):
    first_bug = data.draw(st.integers(1, size - 1))
    found, probes = run(size, lambda place, _: EVIDENCE[place >= first_bug])
    assert [(b.before, b.after) for b in found.boundaries] == [(first_bug - 1, first_bug)]
    assert len(probes) <= math.ceil(math.log2(size)) + 2


def _from_a_report(history, reported):
    """The search of installed releases, of which the reported and the newest have been tried."""
    tried = {reported, len(history) - 1}

    def probe(counts, cold):
        tried.update(counts)
        return {p: [Sample(history[p], cold)] * count for p, count in counts.items()}

    line = Line(
        len(history),
        probe,
        known={place: [Sample(history[place], True)] for place in tried},
        landmarks=range(len(history)),
        cheap=lambda _: True,
    )
    return [(b.before, b.after) for b in search(line, Policy(batch=3)).boundaries], tried


@given(st.integers(0, 3), st.data())
def test_both_changes_are_found_from_any_reported_release(too_old, data):
    came = data.draw(st.integers(too_old + 1, 8))
    went = data.draw(st.integers(came + 1, 9))
    history = ["other"] * too_old + [EVIDENCE[came <= p < went] for p in range(too_old, 10)]
    found, _ = _from_a_report(history, data.draw(st.integers(came, went - 1)))
    assert found == [(came - 1, came), (went - 1, went)]


def test_a_build_that_may_not_be_needed_is_fetched_ahead_only_during_slow_trials():
    for is_slow in (False, True):
        expected = set()
        options = {"expect": expected.update, "is_slow": partial(bool, is_slow)}
        _, probes = run(60, lambda place, _: EVIDENCE[place >= 11], **options)
        assert bool(expected - probes.keys()) == is_slow


@pytest.mark.slow
def test_a_bug_that_shows_in_30_percent_of_runs_is_placed_in_95_percent_of_searches():
    chance = random.Random(0)
    assert [flaky_search(chance, 0.3)[0] for _ in range(400)].count("right") >= 380


def test_a_slowdown_is_placed_through_recorded_noise_and_a_steady_time_is_left_alone():
    chance = random.Random(0)
    assert [noisy_search(chance, 0.2)[0] for _ in range(200)].count("right") >= 190
    assert [noisy_search(chance, 0)[0] for _ in range(200)].count("wrong") < 10


def test_a_bug_too_rare_for_the_limit_gets_no_boundary():
    known = {9: [Sample("bug"), *[Sample("pass")] * 30]}
    found, _ = run(10, lambda place, _: "pass", Policy(max_repeat=40), known=known)
    assert not found.decided and not found.boundaries


def test_a_bug_seen_only_warm_is_no_transition():
    found, _ = run(8, lambda place, cold: EVIDENCE[place > 3 and not cold])
    assert not found.boundaries and found.ledger.disagrees(4)


def test_a_cached_build_near_the_middle_goes_first():
    _, probes = run(100, lambda place, _: EVIDENCE[place > 90], cheap=lambda place: place == 40)
    assert list(probes)[2] == 40


@given(
    st.sets(st.integers(0, 59), min_size=1, max_size=3), st.sets(st.integers(0, 59), max_size=12)
)
def test_a_cure_in_several_parts_is_found_among_changes_that_break_the_run(cure, breaking):
    def test(sets):
        kinds = (
            "broken" if s & (breaking - cure) else "flipped" if cure <= s else "unchanged"
            for s in sets
        )
        return [Effect(kind) for kind in kinds]

    assert next(CureSearch(range(60), test, lambda _: [], 1).cures()) == cure


def test_blame_saves_trials_and_a_wrong_blame_loses_no_cure():
    def trials(blame):
        def effect(changes):
            if 50 in changes:
                return Effect("broken", blamed=blame)
            return Effect("flipped" if 55 in changes else "unchanged")

        found = CureSearch(range(60), lambda sets: [*map(effect, sets)], lambda _: [], 1)
        assert next(found.cures()) == {55}
        return sum(effect.kind == "broken" for effect in found.effects.values())

    assert trials([50]) < trials([]) <= trials([55])


def test_a_prime_suspect_that_breaks_the_run_meets_its_harmless_partner():
    def effect(changes):
        return Effect("unchanged" if 0 not in changes else "flipped" if 45 in changes else "broken")

    found = CureSearch(range(50), lambda sets: [*map(effect, sets)], lambda _: [], 2)
    assert next(found.cures()) == {0, 45}


def test_a_prime_suspect_meets_a_partner_that_was_tried_before_a_pause():
    def effect(changes):
        return Effect("unchanged" if 0 not in changes else "flipped" if 3 in changes else "broken")

    assert next(cure_search(effect).cures(4)) == {0, 3}
    assert not [*cure_search(effect).cures(3)]


def test_a_change_that_is_harmless_only_until_the_run_gets_further_is_left_out():
    def effect(changes):
        if 0 not in changes:
            return Effect("unchanged")
        if 3 not in changes:
            return Effect("broken", blamed=[0])
        return Effect("broken", blamed=[1], misfit=True) if 1 in changes else Effect("flipped")

    assert next(cure_search(effect).cures()) == {0, 3}


def test_a_broken_transplant_is_mended_by_what_its_failure_names():
    def effect(changes):
        if {3, 40} <= changes:
            return Effect("flipped")
        return Effect("broken", [[3, 40]]) if changes & {3, 40} else Effect("unchanged")

    found = CureSearch(range(50), lambda sets: [*map(effect, sets)], lambda _: [], 2)
    assert next(found.cures()) == {3, 40}


def cure_search(effect, **options):
    return CureSearch(range(50), lambda sets: [*map(effect, sets)], lambda _: [], 1, **options)


def test_a_run_that_got_further_is_mended_before_one_whose_code_does_not_fit():
    def effect(changes):
        if {1, 41} <= changes:
            return Effect("flipped")
        if 0 in changes:
            return Effect("broken", [[40]], misfit=True)
        return Effect("broken", [[41]]) if 1 in changes else Effect("unchanged")

    found = cure_search(effect)
    assert next(found.cures()) == {1, 41}
    assert not any(40 in changes for changes in found.effects)


def test_repairs_end_once_a_change_has_proved_harmless_with_one():
    def effect(changes):
        broken = 0 in changes and 40 not in changes
        return Effect("broken", [[40], [41]]) if broken else Effect("unchanged")

    found = cure_search(effect)
    assert [*found.cures()] == []
    assert {0, 40} in [*found.effects] and {0, 41} not in [*found.effects]


def test_a_slow_change_is_in_one_trial_only():
    found = cure_search(
        lambda s: Effect("flipped" if 30 in s else "unchanged"), slow={2, 29}.__contains__
    )
    assert next(found.cures()) == {30}
    assert sum(2 in changes for changes in found.effects) == 1
    assert not any({29, 30} <= changes for changes in found.effects)
