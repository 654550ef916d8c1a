"""`reduce` and `triage`, on a stand-in torch."""

import threading
import time

import pytest

from regtrack import RegtrackError
from tests.support.world import SIGNATURE, WORK

CORE = """
def limit(): return {}
def work(size=9):
    if size < 0 or size > limit():
        raise ValueError("size u3 is unknown")
"""
LONG = """
    import json
    import torch

    SCALE = 3

    class Layer:
        def __init__(self, width):
            self.width = width * SCALE

        def __call__(self, value):
            return value + self.width

    def prepare(rows):
        return [json.loads(str(row)) for row in rows]

    def main():
        total = -20
        for row in prepare(range(4)):
            total = Layer(row + 2)(total)
        print("total", total)
        torch.work(size=total)

    main()
"""


@pytest.fixture(autouse=True)
def _history(world):
    for minor, limit in ((9, 5), (10, 5), (11, 99)):
        world.release(f"2.{minor}.0", files={"torch/core.py": CORE.format(limit)})


def test_a_reduced_script_is_short_and_still_passes_on_the_good_build(world, session):
    path = world.repro("mine", LONG, SIGNATURE)
    before = path.read_bytes()
    found = session.reduce("mine", torch="2.10", good="2.11", budget=60)
    assert found["confirmed"] and found["lines_after"] <= 3 and path.read_bytes() == before
    assert session.show("mine")["trials"] == []
    # Dropping the loop leaves a negative size, which has the same error on every build.
    for version, code in (("2.10", 1), ("2.11", 0)):
        with world.start("exec", "--torch", version, "--", "python", found["file"]) as plain:
            assert ("size u3" in plain.communicate()[1], plain.returncode) == (bool(code), code)


def test_what_does_not_show_the_bug_is_not_reduced(world, session):
    world.repro("mine", WORK, SIGNATURE)
    with pytest.raises(RegtrackError, match="pass"):
        session.reduce("mine", torch="2.11")


def test_from_a_text_to_a_comment(world, session):
    code = "import torch\ntry:\n    torch.work()\nexcept Exception as e:\n    print(e)"
    text = f"# work fails\n\n```\n{code}\n```\n\nIt prints `ValueError: size u3 is unknown`."
    source = world.write("report.md", f"{text}\n\nPyTorch version: 2.10.0\n")
    trusting = type(session)(trust=True)
    found = trusting.triage(source, start="2.9")
    assert found["reproduced"] and found["proven"]
    assert [(t["kind"], t["after"]) for t in found["transitions"]] == [("fixed", "2.11.0")]
    assert all(word in found["comment"] for word in ("2.11.0", "limit", "torch.work()"))
    assert "limit" in session.export(found["repro"], format="comment")


def test_a_source_that_cannot_be_read_does_not_stop_the_others(world):
    world.repro("mine", WORK, SIGNATURE)
    done = world.run("triage", world.write("empty.md", "No code."), "mine", code=None)
    assert "empty.md" in done.stdout and "2.11.0" in done.stdout


def test_the_shell_completes_commands_repros_and_builds(world):
    def offered(words):
        env = {"_REGTRACK_COMPLETE": "complete_bash", "COMP_WORDS": words}
        env["COMP_CWORD"] = str(words.count(" "))
        world.env |= env
        return world.run().stdout.split()

    world.repro("mine")
    world.run("builds", "add", "2.10")
    assert offered("regtrack tri") == ["triage"]
    assert "mine" in offered("regtrack run mi")
    assert offered("regtrack run mine --torch 2.1") == ["2.10.0"]


def test_after_ctrl_c_it_goes_on_from_the_last_step(world, session):
    def interrupt(line):
        if line == "== ablate":
            raise KeyboardInterrupt

    world.repro("mine", WORK, SIGNATURE)
    with pytest.raises(KeyboardInterrupt):
        type(session)(progress=interrupt).triage("mine", start="2.9")
    said = []
    assert type(session)(progress=said.append).triage("mine", start="2.9")["proven"]
    assert "== reduce: done before" in said


def test_a_project_becomes_one_file_that_fails_in_an_empty_folder(world, session):
    world.write("project/conf.json", '{"size": 7}')
    world.write("project/lib/__init__.py", "from .sizes import scaled")
    world.write("project/lib/sizes.py", "import torch\ndef scaled(c): torch.work(size=c['size'])")
    main = "import json, lib\nlib.scaled(json.load(open('conf.json')))"
    found = session.reduce(world.write("project/main.py", main), torch="2.10", good="2.11")
    assert found["standalone"] and found["source"].endswith("import torch\n\ntorch.work()\n")


def test_a_script_that_needs_a_file_is_not_called_standalone(world, session):
    needy = "def work():\n    if open('size.txt').read() == 'u3':\n        raise ValueError('u3')"
    world.release("2.12.0", files={"torch/core.py": needy})
    world.write("project/size.txt", "u3")
    found = session.reduce(world.write("project/main.py", WORK), torch="2.12")
    assert found["confirmed"] and not found["standalone"]
    assert "needs these files beside the original: size.txt" in " ".join(found["notes"])


def test_the_comment_is_there_before_the_triage_ends(world, session):
    comments = []

    def read_comment(line):
        if line == "== reduce":
            comments.append((world.folder / "triage-mine" / "comment.md").read_text())

    world.repro("mine", WORK, SIGNATURE)
    final = type(session)(progress=read_comment).triage("mine", start="2.9")["comment"]
    assert "fixed from 2.10.0 to 2.11.0" in comments[0] and "had not ended" in comments[0]
    assert "had not ended" not in final


def test_ctrl_c_in_one_step_ends_the_trials_of_the_others(world, session):
    started = world.outside / "started"
    waits = f"import os, time\nif os.path.exists({str(started)!r}):\n    time.sleep(600)\n"
    world.repro("mine", waits + WORK, SIGNATURE)
    ablating = threading.Event()

    def interrupt(line):
        if line == "== ablate":
            started.touch()
            ablating.set()
        if line == "== reduce":
            ablating.wait()
            time.sleep(1)
            raise KeyboardInterrupt

    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        type(session)(progress=interrupt, trust=True).triage("mine", start="2.9")
    assert time.monotonic() - began < 300


def test_each_command_prints_its_answer_as_text(world):
    world.repro("mine", WORK, SIGNATURE)
    printed = {
        "run mine --torch 2.10": "size u3",
        "ablate mine --torch 2.10": "no compile",
        "workaround mine --torch 2.10": "2.11.0",
        "reduce mine --torch 2.10": "torch.work()",
        "compare mine --torch 2.10 --torch 2.11": "2.11.0",
        "show mine": "size u3",
        "forget mine": "mine",
    }
    for command, words in printed.items():
        done = world.run(*command.split(), code=None)
        assert done.returncode in (0, 1) and words in done.stdout + done.stderr, done.stderr
