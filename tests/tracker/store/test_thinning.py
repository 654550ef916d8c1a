"""Thinning old trials changes no state and no transition, under any signature."""

from contextlib import closing

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from regtrack.tracker.store.store import Store
from tests.support.results import nightlies, record
from tests.support.world import WORK

# Failures that differ only in a number, in a late line, or far into the message.
TEXTS = ["at 1", "at 2", "at 1\nlate", "x" * 400 + "late"]
SIGNATURES = [
    (),
    *([f"signature = {{ type = 'ValueError', message = '{m}' }}"] for m in ("at 2", "late")),
]
DAYS = st.lists(
    st.tuples(st.sampled_from("pbbbosf"), st.sampled_from(TEXTS)), min_size=3, max_size=9
)


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(DAYS)
@example([("b", "at 1"), ("b", "at 2"), ("b", "at 1"), ("b", "at 1\nlate"), ("b", "at 1")])
def test_thinning_changes_no_answer(world, session, days):
    def answers():
        for keys in SIGNATURES:
            world.repro("mine", WORK, *keys)
            (row,) = session.status()["repros"]
            yield row["state"], row["since"], row["changes"], row["headline"]

    with closing(Store(world.db)):
        path = world.repro("mine", WORK)
    for version, (letter, text) in zip(nightlies(len(days)), days, strict=True):
        record(world.db, path, letter, [version], text=text, age=200)
    before = [*answers()]
    session.prune(thin=True)
    after = [*answers()]
    session.forget("mine")
    assert after == before
