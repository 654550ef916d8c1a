"""Outcomes follow from what a script did, and never from how it is spelled."""

import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from regtrack import RegtrackError
from regtrack.tracker.model.failures import Failure, Link
from regtrack.tracker.model.judging import judge, learn_from
from regtrack.tracker.model.signatures import Signature, Symptom, learn
from regtrack.worker.protocol import MISMATCH
from tests.support.conduct import OWN_NAMES, SCRIPTS, STAND_IN
from tests.support.world import outcomes

TELLING_NAMES = ["test_on", "cuda", "has_gpu", "skip", "main", "is_available", "device", "expected"]
TELLING_COMMENTS = [
    "if not torch.cuda.is_available(): sys.exit()",
    "x.to('cuda')",
    "def test_it(): unittest.main()",
    "needs a GPU; tf32, stride, data_ptr",
    "try: except Exception: pytest.raises",
]
IN_TORCH = (("/env/torch/_inductor/graph.py", 7, "run"),)
IN_SCRIPT = (("/home/mine.py", 3, "<module>"),)


def raised(kind, message="", frames=IN_TORCH, **facts):
    bases = ("RuntimeError",) if kind == "AcceleratorError" else ()
    link = Link(kind, message, bases=bases, frames=frames, deliberate=frames == IN_SCRIPT)
    return Failure("exception", chain=(link,), **facts)


@pytest.fixture
def compiler(world):
    world.release("2.12.0", files=STAND_IN)


@pytest.mark.usefixtures("compiler")
@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.permutations(TELLING_NAMES), st.lists(st.sampled_from(TELLING_COMMENTS), min_size=1))
def test_comments_and_names_never_change_an_outcome(world, session, names, comments):
    new_names = dict(zip(OWN_NAMES, names, strict=False))
    for name, (source, _) in SCRIPTS.items():
        renamed = re.sub(rf"\b({'|'.join(OWN_NAMES)})\b", lambda old: new_names[old[0]], source)
        lines = [
            f"{line}  # {comments[number % len(comments)]}"
            for number, line in enumerate(renamed.split("\n"))
        ]
        world.repro(name, "\n".join(lines))
    found = dict(zip(SCRIPTS, outcomes(session.run([*SCRIPTS])), strict=True))
    assert found == {name: outcome for name, (_, outcome) in SCRIPTS.items()}


@pytest.mark.usefixtures("compiler")
@pytest.mark.parametrize(
    "error",
    [
        "OSError('CUDA_HOME environment variable is not set. Please set it')",
        "RuntimeError('Ninja is required to load C++ extensions')",
        "RuntimeError('CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(h)`')",
    ],
)
def test_the_machines_trouble_is_not_stored(world, session, error):
    path = world.write("trouble.py", f"raise {error}")
    with pytest.raises(RegtrackError):
        session.run(path, signature="any")
    assert session.show(path)["trials"] == []


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("ValueError", "type fp8e4nv not supported in this architecture"),
        ("GPUTooOldForTriton", "Found P100 which is too old to be supported by the triton GPU"),
        ("DistBackendError", "Duplicate GPU detected : rank 1 and rank 0 both on CUDA device"),
    ],
)
def test_a_card_that_is_too_old_or_shared_is_no_bug(kind, message):
    assert judge(raised(kind, message), None) == "skip"


def test_a_failing_script_passes_only_where_the_bug_was_that_its_error_got_lost():
    lost = Signature(MISMATCH, "the call differs from eager")
    assert judge(raised("RuntimeError", "bad index", natural=True), lost) == "pass"
    assert judge(raised("RuntimeError", "bad index"), lost) == "other"
    for signature in (None, Signature(MISMATCH), Signature(MISMATCH, "output differs from eager")):
        assert judge(raised("RuntimeError", "bad index", natural=True), signature) != "pass"


SYMPTOMS = {
    "an error in the compiler": (raised("KeyError", "u0"), Symptom.ERROR),
    "a failed comparison": (raised("AssertionError", frames=IN_SCRIPT), Symptom.WRONG_VALUE),
    "a segmentation fault": (Failure("signal", "SIGSEGV"), Symptom.CRASH),
}


@pytest.mark.parametrize("name", SYMPTOMS)
def test_only_the_reported_kind_of_failure_is_the_bug_or_is_learned(name):
    failure, symptom = SYMPTOMS[name]
    assert judge(failure, Signature(symptom)) == "bug"
    for other in {Symptom.WRONG_VALUE, Symptom.CRASH} - {symptom}:
        assert judge(failure, Signature(other)) == "other"
        assert learn_from(failure, Signature(other)) is None


def test_an_error_that_eager_raises_too_is_never_the_reported_one():
    assert judge(raised("RuntimeError", "sizes", natural=True), Signature(Symptom.ERROR)) == "other"


def test_a_device_fault_has_one_signature_for_all_its_spellings():
    starts = ("CUDA error:", "CUDA driver error:", "Triton Error [CUDA]:")
    faults = [
        raised("RuntimeError", f"{s} an illegal memory access was encountered") for s in starts
    ]
    faults.append(raised("AcceleratorError", faults[0].chain[0].message))
    for seen in faults:
        assert [judge(each, learn_from(seen, None)) for each in faults] == ["bug"] * len(faults)
    asserted = raised("RuntimeError", "CUDA error: device-side assert triggered")
    assert judge(asserted, learn_from(faults[0], None)) == "other"


def test_a_learned_signature_holds_no_values():
    first, second = (
        raised("AssertionError", f"got tensor([{values}])", IN_SCRIPT)
        for values in ("-0.51, 1.2", "3.0e-05, -7., nan")
    )
    assert judge(second, learn_from(first, None)) == "bug"


def test_a_bare_assertion_is_pinned_by_its_frame():
    here = raised("AssertionError")
    elsewhere = raised("AssertionError", frames=(("/env/torch/_dynamo/guards.py", 9, "check"),))
    assert judge(here, learn_from(here, None)) == "bug"
    assert judge(elsewhere, learn_from(here, None)) == "other"


def test_a_cpp_error_gives_one_signature_whether_or_not_it_is_wrapped():
    said = "C++ compile error\n\nCommand:\ng++ a.cpp\n\nOutput:\na.cpp:7:3: error: u0 is unknown\n"
    hooked = learn(Failure.of("CppCompileError", said))
    assert hooked == learn(Failure.of("InductorError", f"CppCompileError: {said}"))
    assert hooked == Signature("CppCompileError", r"u\d+ is unknown")
