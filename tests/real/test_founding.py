"""The founding bugs across releases. `nox -s slow` runs these."""

import pytest

pytestmark = [pytest.mark.real, pytest.mark.slow]


def test_bisect_finds_the_release_that_fixed_the_fallback(real):
    found = real.json("bisect", "repro_unbacked_fallback", "--start", "2.9", "--device", "cpu")
    assert [(t["kind"], t["before"][:6], t["after"][:6]) for t in found["transitions"]] == [
        ("fixed", "2.12.1", "2.13.0")
    ]


@pytest.mark.parametrize(
    ("name", "start", "end", "functions"),
    [
        ("repro_unbacked_fallback", "2.12.1", "2.13.0", {"ExternKernel.process_kernel"}),
        (
            "repro_dtensor_to_local_backward",
            "2.13.0",
            "2.14.0",
            {"_ToTorchTensor.forward", "_ToTorchTensor.backward"},
        ),
    ],
)
def test_explain_proves_where_upstream_fixed_it(real, name, start, end, functions):
    found = real.json("explain", name, "--start", start, "--end", end, "--device", "cpu")
    assert found["proven"] and {function["name"] for function in found["functions"]} == functions
    assert real.outcomes(name, "--torch", start, "--patch", found["patch"], "--device", "cpu") == [
        "pass"
    ]


def test_a_script_that_fails_at_random_is_reported_flaky(real):
    script = real.write("random_failure.py", "import torch\nassert not torch.rand(1) < 0.3")
    (flaky,) = real.json("run", script, "--torch", "2.12.1", "--repeat", "40")["flaky"]
    assert 0 < flaky["failures"] < 30
