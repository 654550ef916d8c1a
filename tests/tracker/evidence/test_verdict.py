"""The one function from trials to a verdict."""

from hypothesis import given
from hypothesis import strategies as st

from regtrack.tracker.evidence.odds import PASSES_IF_UNSEEN
from regtrack.tracker.evidence.verdict import settle
from regtrack.tracker.model.sample import Sample

OUTCOMES = st.sampled_from(["pass", "bug", "other", "skip", "unusable"])
SAMPLES = st.lists(st.builds(Sample, OUTCOMES, st.booleans(), st.sampled_from("ab"), st.booleans()))


@given(SAMPLES, st.randoms())
def test_it_rests_on_trials_that_ran_whatever_their_order(samples, chance):
    verdict = settle(samples)
    assert verdict.outcome in ({samples[n].outcome for n in verdict.counted} or {"unusable"})
    again = settle(chance.sample(samples, len(samples)))
    assert (again.outcome, again.flaky, again.bugs) == (
        verdict.outcome,
        verdict.flaky,
        verdict.bugs,
    )


@given(SAMPLES)
def test_no_number_of_passes_outweighs_a_bug_seen_cold(samples):
    assert settle([*samples, Sample("bug", True, "a")]).outcome == "bug"


@given(SAMPLES, st.sampled_from(["skip", "other"]))
def test_what_says_nothing_changes_no_evidence(samples, outcome):
    before = settle(samples)
    after = settle([*samples, Sample(outcome, True, "a", transient=True)])
    assert before.outcome not in ("pass", "bug") or after.outcome == before.outcome


@given(SAMPLES)
def test_this_machine_goes_before_others(samples):
    own = [sample for sample in samples if sample.machine == "a"] + [Sample("pass", True, "a")]
    assert settle([*samples, own[-1]], here="a").outcome == settle(own).outcome


def test_a_warm_run_that_cold_overrules_is_not_flaky():
    once = settle([Sample("bug", cold=False), Sample("pass")])
    assert (once.outcome, once.flaky) == ("bug", True)
    verdict = settle([Sample("bug", cold=False), *[Sample("pass")] * PASSES_IF_UNSEEN])
    assert (verdict.outcome, verdict.flaky, verdict.overruled) == ("pass", False, True)
    assert settle([Sample("bug"), Sample("pass")]).flaky
