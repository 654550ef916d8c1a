"""`hunt` and `vet` on real torch."""

import json

import pytest

from tests.real.test_hooks import as_diff, torch_folder

pytestmark = pytest.mark.real
BUILD = ("--torch", "2.12.1", "--device", "cpu")


def patch(real, old, new):
    root = torch_folder(real)
    file = root / "_meta_registrations.py"
    assert old in file.read_text()
    return real.write("change.diff", as_diff(root, {file: file.read_text().replace(old, new, 1)}))


@pytest.mark.slow
def test_a_hunt_reports_a_cause_once_and_tells_which_operators_work(real):
    words = ("hunt", *BUILD, "--op", "roll", "--op", "unbind", "--op", "sin", "--budget", 90)
    findings = real.json(*words)["findings"]
    # Drawn programs may find other causes too, such as in the backward of a slice.
    (roll,) = [each for each in findings if "[in roll]" in each["failure"]]
    assert (roll["kind"], roll["operators"]) == ("guard", ["roll"])
    assert real.outcomes(roll["script"], *BUILD, "--plain") == ["bug"]
    assert "[in roll]" not in str(real.json(*words[:-1], 30)["findings"])
    (build,) = json.loads(real.run("export", "--operators", "--format", "json").stdout)["builds"]
    assert set(build["operators"]["sin"].values()) == {"pass"}
    assert build["operators"]["unbind"]["aot_eager"] == "its number of results is data"


@pytest.mark.parametrize(
    ("new", "verdict"),
    [("min(n, m)", {"no cure"}), pytest.param("n", {"partial", "harmful"}, marks=pytest.mark.slow)],
)
def test_a_patch_that_only_looks_right_is_rejected(real, new, verdict):
    lines = "    k = {}\n\n    if compute_q:"
    diff = patch(real, lines.format("min(m, n)"), lines.format(new))
    found = real.json("vet", "repro_qr_unbacked_rows", *BUILD, "--patch", diff, code=1)
    assert found["verdict"] in verdict
