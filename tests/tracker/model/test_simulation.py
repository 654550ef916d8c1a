"""What a trial on a simulated GPU may claim."""

import pytest

from regtrack.tracker.model.conduct import Conduct
from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.judging import judge
from regtrack.tracker.model.signatures import Signature
from tests.support.results import record
from tests.support.world import SIGNATURE, WORK

IN_COMPILING, OF_VALUES = Signature("TypeError", "list indices"), Signature("AssertionError")
NOT_RUN, BEYOND = {"kernel_not_run": "too large"}, {"beyond_simulation": "CUDA graphs"}


def ended(error, **facts):
    conduct = Conduct(compiled=1, simulated=True, **facts)
    kind, _, message = error.partition(": ")
    chain = (Link(kind, message),) if error else ()
    return Failure("exception" if error else "aside", chain=chain, conduct=conduct)


@pytest.mark.parametrize(
    ("failure", "signature", "outcome"),
    [
        (ended("", **NOT_RUN), IN_COMPILING, "pass"),
        (ended("", **NOT_RUN), OF_VALUES, "skip"),
        (ended("", **NOT_RUN), None, "skip"),
        (ended("", **BEYOND), IN_COMPILING, "skip"),
        (ended("TypeError: list indices", **NOT_RUN), IN_COMPILING, "bug"),
        (ended("AssertionError: not close", **NOT_RUN), IN_COMPILING, "skip"),
        (ended("AssertionError: not close", **NOT_RUN), OF_VALUES, "skip"),
        (ended("AssertionError: not close"), OF_VALUES, "bug"),
        (ended("RuntimeError: CUDA error: device-side assert triggered"), None, "bug"),
        (ended("RuntimeError: CUDA error: no kernel image is available"), Signature("any"), "skip"),
        (ended("RuntimeError: CUBLAS_STATUS_NOT_INITIALIZED"), Signature("RuntimeError"), "skip"),
    ],
)
def test_a_limit_is_never_the_bug_nor_a_pass_of_what_did_not_run(failure, signature, outcome):
    assert judge(failure, signature) == outcome


@pytest.mark.parametrize(("device", "closable"), [("cuda", True), ("cuda-sim", False)])
def test_it_never_says_that_an_issue_can_be_closed(world, device, closable):
    issue = 'issue = "https://github.com/pytorch/pytorch/issues/1"'
    path = world.repro("mine", WORK, SIGNATURE, issue, 'issue_state = "open"')
    record(world.db, path, "BP", device=device)
    (row,) = world.json("status")["repros"]
    assert (row["device"], row["state"], bool(row["flag"])) == (device, "fixed", closable)


def test_a_skip_for_want_of_a_gpu_names_the_flag_and_a_cpu_wheel_is_no_use(world):
    world.history("pass")
    world.repro("mine", WORK, 'needs = ["cuda"]')
    done = world.run("run", "mine")
    assert "--device cuda-sim" in done.stdout + done.stderr
    (result,) = world.results("mine", "--device", "cuda-sim")
    assert result["outcome"] == "skip" and "CUDA wheel" in result["failure"]
    assert "cuda-sim" in world.refuses("run", "mine", "--gpu-arch", "sm_80")
    assert "sm_90" in world.refuses("run", "mine", "--device", "cuda-sim", "--gpu-arch", "sm_1")
