"""The labels that a triage suggests."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from regtrack.tools.ablate.result import Ablation
from regtrack.tools.triage.result import Answers
from regtrack.tools.triage.verdicts import labels
from regtrack.tracker.catalog.repro import repro_from
from regtrack.tracker.evidence.history import History
from regtrack.tracker.evidence.standing import standing_of
from regtrack.tracker.model.bisection import Evidence


def suggested(layer, on_cuda=None, failure="ValueError: no"):
    about = {"repro": "a", "torch": "2.12.1", "device": "cpu", "signature": "", "rungs": []}
    ablation = Ablation(layer=layer, on_other_device=on_cuda, **about)
    seen = Evidence(torch="2.12.1", outcome="bug", trials={"bug": 1}, failure=failure)
    answers = Answers(ablation=ablation, bisection=SimpleNamespace(evidence=[seen]))
    repro = repro_from("import torch", Path("a.py"))
    return labels(repro, answers, standing_of(History.of([], None), repro, "cpu", None))


def test_a_bug_of_aot_autograd_goes_to_the_dispatchers_owners():
    assert "module: pt2-dispatcher" in suggested("aot_autograd")
    assert "module: pt2-dispatcher" not in suggested("inductor")


@pytest.mark.parametrize("on_cuda", ["pass", "bug", None])
def test_only_a_bug_that_is_shown_to_need_the_cpu_goes_to_its_oncall(on_cuda):
    assert ("oncall: cpu inductor" in suggested("inductor", on_cuda)) == (on_cuda == "pass")


def test_a_wrong_value_goes_to_review():
    failure = "AssertionError: Tensor-likes are not close!"
    assert "triage review" in suggested("inductor", failure=failure)
    assert "triage review" not in suggested("inductor")
