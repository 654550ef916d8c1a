"""The labels that a triage suggests."""

from pathlib import Path

import pytest

from regtrack.tools.ablate.result import Ablation, Rung
from regtrack.tools.triage.result import Answers
from regtrack.tools.triage.verdicts import labels
from regtrack.tracker.catalog.repro import repro_from


def suggested(layer, on_cuda="not applicable", source="import torch"):
    rungs = [Rung("on cuda", on_cuda)]
    found = Ablation(
        repro="a", torch="2.12.1", device="cpu", signature="", layer=layer, rungs=rungs
    )
    return labels(repro_from(source, Path("a.py")), Answers(ablation=found))


def test_a_bug_of_aot_autograd_goes_to_the_dispatchers_owners():
    assert "module: pt2-dispatcher" in suggested("aot_autograd")
    assert "module: pt2-dispatcher" not in suggested("inductor")


@pytest.mark.parametrize("on_cuda", ["pass", "bug", "not applicable"])
def test_only_a_bug_that_is_shown_to_need_the_cpu_goes_to_its_oncall(on_cuda):
    assert ("oncall: cpu inductor" in suggested("inductor", on_cuda)) == (on_cuda == "pass")


def test_a_wrong_value_goes_to_review():
    assert "triage review" in suggested("inductor", source="'Tensor-likes are not close'")
    assert "triage review" not in suggested("inductor")
