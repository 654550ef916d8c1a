"""`regtrack.Session`."""

import inspect
import re
from typing import is_typeddict

import pytest

import regtrack
from regtrack import documents
from regtrack.tracker.execution.local.sandbox import unavailable
from tests.support.world import SIGNATURE, WORK, outcomes


def test_it_returns_what_json_prints_and_prints_nothing(world, session, capfd):
    world.history("pass", "bug")
    world.repro("mine", WORK, SIGNATURE)
    assert outcomes(session.run("mine", torch=["2.9", "2.10"])) == ["pass", "bug"]
    found = session.bisect("mine", start="2.9")
    assert capfd.readouterr() == ("", "")
    assert found["transitions"] == world.json("bisect", "mine", "--start", "2.9")["transitions"]
    assert session.status()["repros"] == world.json("status")["repros"]


def test_it_raises_its_own_errors_and_reports_when_asked(world, session):
    with pytest.raises(regtrack.InputError, match="nowhere"):
        session.run("nowhere")
    with pytest.raises(regtrack.RegtrackError):
        regtrack.Session(no_such_setting=1)
    world.release("2.12.0")
    said = []
    regtrack.Session(progress=said.append).add_builds("2.12")
    assert "2.12.0" in " ".join(said)


@pytest.mark.skipif(bool(unavailable()), reason="needs a working bubblewrap")
def test_it_sandboxes_as_the_commands_do(world, session):
    world.release("2.12.0")
    world.repro("mine", WORK, "reviewed = false")
    assert session.run("mine")["results"][0]["mode"] == "sandbox"


@pytest.mark.parametrize("method", ["status", "export", "run", "bisect"])
def test_an_unknown_keyword_is_an_error(world, session, method):
    world.repro()
    with pytest.raises(regtrack.InputError, match="no option called 'tag'"):
        getattr(session, method)("mine", tag="unbacked")


def test_every_result_that_a_method_names_has_its_type():
    named = set(re.findall(r"documents\.([A-Z]\w+)", inspect.getsource(regtrack.Session)))
    assert len(named) > 20 and all(is_typeddict(getattr(documents, name)) for name in named)
