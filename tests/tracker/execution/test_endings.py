"""Scripts that end in other ways than by raising, on a stand-in torch."""

import pytest

from regtrack import RegtrackError
from tests.support.world import SIGNATURE, WORK, outcomes

CASE = "import torch, unittest\nclass T(unittest.TestCase):\n    {}def test_it(self): {}\n"
MAIN = "if __name__ == '__main__': unittest.main()"
CATCH = "import torch\ntry: torch.work()\nexcept Exception as error: print(error)"
DEEP = """
def wrap(n):
    try: wrap(n - 1) if n else __import__('torch').work()
    except Exception as error: raise RuntimeError(n) from error
wrap(40)"""
ENDINGS = {
    "unittest_main": (CASE.format("", "torch.work()") + MAIN, "bug"),
    "unittest_without_main": (CASE.format("", "torch.work()"), "bug"),
    "unittest_passes": (CASE.format("", "self.assertTrue(torch)") + MAIN, "pass"),
    "unittest_other": (CASE.format("", "self.fail('else')") + MAIN, "other"),
    "all_skipped": (CASE.format("@unittest.skip('no')\n    ", "torch.work()") + MAIN, "skip"),
    "uncalled": ("import torch\ndef test_it(): torch.work()", "bug"),
    "thread": ("import threading, torch\nthreading.Thread(target=torch.work).start()", "bug"),
    "child": (
        "import multiprocessing as m, torch\np = m.Process(target=torch.work); p.start(); p.join()",
        "bug",
    ),
    "exit_handler": ("import atexit, torch\natexit.register(torch.work)", "bug"),
    "dead_proxy": ("import weakref\nx = weakref.proxy(set())\nraise ValueError('size u3')", "bug"),
    "deep_chain": (DEEP, "bug"),
    "long_message": ("raise ValueError('x' * 90_000 + ' size u3 ' + 'y' * 90_000)", "bug"),
    "caught_without_the_oracle": (CATCH, "pass"),
    "shadows_a_standard_module": ("import profile\nassert profile.MINE", "pass"),
    "pickles_its_own_class": ("import pickle\nclass A: pass\npickle.dumps(A())", "pass"),
}
CANNOT_START = {
    "argument": "import sys; sys.argv[1]",
    "argparse": "import argparse as a; p = a.ArgumentParser(); p.add_argument('x'); p.parse_args()",
    "stdin": "input()",
    "file": "open('weights.pt')",
    "kernel": "raise RuntimeError('CUDA error: no kernel image is available for execution')",
    "no_driver": "raise RuntimeError('Found no NVIDIA driver on your system.')",
}
MACHINE_TROUBLE = [
    "RuntimeError('CUDA error: CUDA-capable device(s) is/are busy or unavailable')",
    "RuntimeError('CUDA error: uncorrectable ECC error encountered')",
    "AssertionError('libcuda.so cannot found!')",
    "OSError(28, 'No space left on device')",
]


@pytest.fixture(autouse=True)
def _one_release(world):
    world.release("2.12.0", "bug")


@pytest.mark.parametrize("cold", [False, True], ids=["warm", "cold"])
def test_each_ending(world, session, cold):
    world.write("mine/profile.py", "MINE = True")
    for name, (body, _) in ENDINGS.items():
        world.repro(name, body, SIGNATURE)
    found = dict(zip(ENDINGS, outcomes(session.run([*ENDINGS], cold=cold)), strict=True))
    assert found == {name: outcome for name, (_, outcome) in ENDINGS.items()}


def test_a_script_that_could_not_start_is_never_the_bug(world, session):
    paths = [world.write(f"no_{name}.py", body) for name, body in CANNOT_START.items()]
    assert set(outcomes(session.run(paths))) <= {"other", "skip"}


def test_trouble_with_the_machine_is_no_outcome_but_a_device_assert_is(world, session):
    for number, error in enumerate(MACHINE_TROUBLE):
        path = world.write(f"s{number}.py", f"raise {error}")
        with pytest.raises(RegtrackError):
            session.run(path)
        assert session.show(path)["trials"] == []
    real = world.write("real.py", "raise RuntimeError('CUDA error: device-side assert triggered')")
    assert outcomes(session.run(real)) == ["bug"]


def test_an_abort_in_a_native_exit_handler_is_seen_warm(world, session):
    body = "import ctypes\nc = ctypes.CDLL(None)\ngetattr(c, '__cxa_atexit')(c.abort, None, None)"
    world.repro("mine", body, 'signature = { signal = "SIGABRT" }')
    assert outcomes(session.run("mine")) + outcomes(session.run("mine", cold=True)) == ["bug"] * 2


def test_the_caught_oracle_is_part_of_identity_and_spares_expected_errors(world, session):
    world.repro("swallows", CATCH, SIGNATURE)
    world.repro("expects", CASE.format("", "self.assertRaises(ValueError, torch.work)"), SIGNATURE)
    (plain,) = session.run("swallows")["results"]
    assert (plain["outcome"], plain["unchecked"]) == ("pass", True)
    batch = session.run(["swallows", "expects"], oracles=["caught"], missing=True)
    assert outcomes(batch) == ["bug", "pass"]


def test_bisect_tries_the_oracles_before_it_gives_up(world, session):
    world.release("2.13.0")
    world.repro("mine", CATCH, SIGNATURE)
    found = session.bisect("mine", start="2.12")
    assert "caught" in found["oracles"] and found["transitions"][0]["kind"] == "fixed"


def test_arguments_and_extra_packages(world):
    world.repro("mine", "import sidecar, sys\nassert sys.argv[1:] == ['--n', '3']\n" + WORK)
    world.repro("said", "import sys\nassert sys.argv[1:] == ['x']", 'args = ["x"]')
    done = world.run("run", "mine", "--with", "sidecar", "--", "--n", "3")
    assert "size u3" in done.stdout
    assert world.outcomes("said") == ["pass"]
    shown = world.run("exec", "--with", "sidecar", "--", "python", "-c", "import sidecar; print(7)")
    assert shown.stdout == "7\n"
