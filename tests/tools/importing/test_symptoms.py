"""What `import` takes a report to be about."""

import json

import pytest

from regtrack.support.errors import InputError
from regtrack.tools.importing.draft import make_draft
from regtrack.tools.importing.reports import Report, read_report
from tests.tools.importing.test_import import CODE, ERROR, FENCED, draft
from tests.tracker.execution.test_sandbox import needs_bubblewrap

PRINTS = "```python\nimport torch\nprint(torch.compile(torch.sin)(torch.ones(3)))\n```\n"


def titled(title, text=PRINTS):
    return make_draft(Report([text], "report", title), ())


@pytest.mark.parametrize(
    ("title", "symptom"),
    [
        ("torch.compile gives wrong results for sin", "wrong-value"),
        ("sin silently differs from eager, with no error", "wrong-value"),
        ("Compiling sin hangs", "hang"),
        ("Segmentation fault in a compiled sin", "crash"),
        ("Compiled sin is 3x slower than eager", "slowdown"),
        ("sin fails to compile", "error"),
        ("Wrong dtype of sin causes an error", "error"),
        ("A question on sin", None),
    ],
)
def test_the_symptom_reaches_the_header_and_is_said(title, symptom):
    found = titled(title)
    assert found.header.symptom == symptom
    assert any((symptom or "no symptom") in note for note in found.notes.lines)


def test_an_exception_in_passing_leaves_the_oracle_on():
    found = titled("Wrong values", PRINTS + "With int8 it raises NotImplementedError instead.")
    assert found.header.signature is None and "eager" in found.header.oracle
    assert any("in passing" in note for note in found.notes.lines)


def test_a_sentence_about_a_workaround_keeps_the_signature():
    found = draft(f"{FENCED}```\n{ERROR}\n```\nWith dynamic=False it doesn't raise.")
    assert found.header.signature.type == "NameError"


@pytest.mark.parametrize(
    "sentence",
    [
        "Eager and aot_eager raise this, while inductor goes on.",
        "torch.compile raises nothing here.",
        "No error is raised under torch.compile.",
    ],
)
def test_eagers_own_error_is_not_the_signature(sentence):
    header = draft(f"{FENCED}{sentence}\n```\nRuntimeError: index out of range\n```").header
    assert (header.symptom, header.signature) == ("wrong-value", None)


def test_a_fragment_that_compiles_nothing_gets_the_oracle_that_says_so():
    text = "```python\nimport torch\ntorch.manual_seed(0)\n```\nIt is so with torch.compile."
    assert "eager" in titled("Wrong results", text).header.oracle


def test_the_signature_names_the_root_error_and_not_its_wrapper():
    log = f"torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\n{ERROR}"
    assert draft(f"{FENCED}```\n{log}\n```").header.signature.type == "NameError"


def test_a_variable_of_another_command_stays_out_of_the_header():
    assert not draft(f"{FENCED}```\n$ USE_CUDA=0 python setup.py develop\n```").header.env


def test_a_notebooks_cell_becomes_a_script():
    cell = "%%time\n!pip install torch\n%env TORCH_LOGS=dynamo\nimport torch\n"
    cell += "%time x = torch.compile(torch.sin)(torch.ones(1))\ndisplay(x)\nx"
    code = draft(f"```python\n{cell}\n```").code
    compile(code, "cell", "exec")
    assert "x = torch.compile" in code and "display = print" in code and "'TORCH_LOGS'" in code


@pytest.mark.parametrize(
    "saved",
    [
        {"title": "It hangs", "body": FENCED, "comments": 0},
        {"title": "It hangs", "body": "See below", "comments": [{"body": FENCED}]},
        {"cells": [{"source": "It hangs"}, {"cell_type": "code", "source": CODE.splitlines(True)}]},
    ],
    ids=["api", "gh", "notebook"],
)
def test_saved_json_is_a_report(tmp_path, saved):
    (tmp_path / "saved.json").write_text(json.dumps(saved))
    found = make_draft(read_report(str(tmp_path / "saved.json"), None), ())
    assert (found.code.split(), found.header.symptom) == (CODE.split(), "hang")


def test_a_report_without_a_script_says_what_is_wrong():
    with pytest.raises(InputError, match=r"link: https://example\.org/7$"):
        draft("See [the script](https://example.org/7).")
    with pytest.raises(InputError, match="was never closed"):
        draft("```python\nimport torch\ntorch.ones(3\n```\nSee https://example.org/help")


@pytest.mark.parametrize(
    ("code", "prose"),
    [
        ("torch.ones(1, device='cuda:1')", ""),
        ("torch.multiprocessing.spawn(f, nprocs=torch.cuda.device_count())", ""),
        ("torch.distributed.init_process_group('nccl')\ntorch.ones(1).cuda()", "Use torchrun."),
    ],
)
def test_a_report_for_several_gpus_needs_them(code, prose):
    assert "gpus>=2" in draft(f"```python\n{CODE}{code}\n```\n{prose}").header.needs


CACHE = "open(__import__('os').environ['TORCHINDUCTOR_CACHE_DIR'] + '/seen', 'x')"
FILLS = "__import__('os').makedirs(__import__('os').environ['TORCHINDUCTOR_CACHE_DIR'], 511, True)"


@needs_bubblewrap
@pytest.mark.parametrize(
    "text",
    [
        "It raises on the second run.\n{0}",
        "Run these one after the other, on one cache. It raises.\n{0}\nand\n{1}",
    ],
    ids=["twice", "in turn"],
)
def test_runs_that_share_a_cache_become_one_repro(world, session, text):
    world.history(f"{FILLS}; {CACHE}")
    blocks = [f"```python\nimport torch\nsize = {n}\ntorch.work()  # compile\n```" for n in (1, 2)]
    session.import_issue(world.write("report.md", text.format(*blocks)), output="r.py")
    (result,) = session.run("r.py")["results"]
    assert result["outcome"] == "bug" and "FileExistsError" in result["failure"]


@needs_bubblewrap
def test_a_run_installs_no_build_but_the_one_that_was_named(world, session):
    world.history("bug", "bug")
    report = "It raises.\n```python\nimport torch\ntorch.work()\n```\nPyTorch version: 2.9.0"
    session.import_issue(world.write("report.md", report), output="r.py")
    session.run("r.py", torch="2.10.0")
    assert [build.name[:6] for build in (world.home / "builds").glob("2.*")] == ["2.10.0"]
