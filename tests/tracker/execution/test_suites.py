"""A file of tests gives each test an outcome of its own."""

from tests.support.world import SIGNATURE

SUITE = """
import os, unittest, torch
class Tests(unittest.TestCase):
    def test_a_works(self): torch.work()
    def test_b_works_too(self): torch.work()
    def test_c_cases(self):
        for n in (0, 1):
            with self.subTest(n=n): {}[n] if n == 0 else None
    def test_d_passes(self): pass
    @unittest.skip("not today")
    def test_e_skipped(self): pass
"""
CRASHES = """
    def test_f_crashes(self): os.abort()
    def test_g_never_begins(self): pass
"""


def outcomes(result):
    return [(test["name"][12], test["outcome"]) for test in result["tests"]]


def test_in_run_history_and_exports(session, world):
    world.history("bug", "pass")
    world.repro("mine", SUITE, SIGNATURE, 'issue_state = "open"')
    old, new = session.run("mine", torch="2.9..2.10")["results"]
    assert outcomes(old) == [*zip("abcde", ["bug", "bug", "other", "pass", "skip"], strict=True)]
    assert outcomes(new)[:2] == [("a", "pass"), ("b", "pass")]
    rows = {row["repro"]: row for row in session.status()["repros"]}
    assert rows["mine::Tests::test_a_works"]["headline"] == "fixed in 2.10.0 (unconfirmed)"
    assert len(rows) == 6 and not any(row["flag"] for row in rows.values())
    assert not session.status()["duplicates"]
    assert "mine::Tests::test_d_passes" in session.export("mine", format="junit")
    assert session.show("mine")["trials"][0]["tests"]["Tests::test_b_works_too"] == "bug"
    session.forget("mine")
    assert not session.status(scripts=True)["repros"]


def test_a_crash_belongs_to_the_test_that_was_running(world):
    world.history("pass")
    script = world.write("suite.py", SUITE + CRASHES)
    (result,) = world.results(script)
    assert outcomes(result)[3:] == [("d", "pass"), ("e", "skip"), ("f", "bug")]
    assert "6 tests: 2 bug, 1 skip, 3 pass." in world.run("run", script).stdout


def test_any_other_script_has_none(session, world):
    world.history("bug")
    assert session.run(world.repro())["results"][0]["tests"] == []
