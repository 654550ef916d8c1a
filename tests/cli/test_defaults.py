"""With no flag set, regtrack loses none of the user's files and drops nothing in silence."""

import os
import resource
import time

import pytest

from regtrack import InputError
from regtrack.tools.importing.draft import make_draft
from regtrack.tools.importing.reports import Report
from tests.support.world import SIGNATURE, WORK, outcomes
from tests.tracker.execution.test_sandbox import needs_bubblewrap

IN_THE_HOME = [
    "builds/mine/a",
    "builds/2.12.0-py3.11-00000000/a",
    "pool/data",
    "work/thesis/a",
    "work/abcd.01234567/a",
    "kept/20260101-120000-abcdefgh/log.txt",
    "unusable/a",
    "uv/README.md",
]


def test_nothing_of_the_users_in_the_home_is_deleted(world):
    paths = [world.write(f"home/{name}", "mine") for name in IN_THE_HOME]
    for path in paths:
        os.utime(path.parent, (time.time() - 20 * 86400,) * 2)
    world.release("2.12.0")
    world.run("builds", "add", world.write("torch-2.1.0-py3-none-any.whl", ""), code=3)
    (kept,) = world.results(world.repro(), "--keep")
    world.run("builds", "prune", "--max-size", "0")
    assert all(path.exists() for path in paths) and not os.path.exists(kept["kept"])
    assert world.json("builds")["builds"] == []


def test_an_export_replaces_only_an_unchanged_export(world):
    world.history("bug", "pass")
    script = world.repro("mine", WORK, SIGNATURE)
    imported = world.run("import", "-", stdin=f"```\n{WORK}```").stdout.strip()
    for version in ("2.9", "2.10"):
        world.run("run", "mine", "--torch", version)
        world.run("export", "-o", "status.md")
    page = world.folder / "status.md"
    assert "fixed" in page.read_text()
    page.write_text(page.read_text() + "A remark")
    for path in (script, imported, world.run("db", "backup").stdout.strip(), page):
        with open(path, "rb") as file:
            before = file.read()
            assert "left untouched" in world.refuses("export", "-o", path)
        assert (world.folder / path).read_bytes() == before


def test_a_triage_keeps_what_is_in_its_folder(world, session):
    world.history("bug")
    mine = [world.write(f"out/{n}", "mine") for n in ("reduced.py", "a.py", "progress.json")]
    script = world.write("a.py", f"x = 1\n{WORK}")
    first = session.triage(script, start="2.9", output="out")
    assert first["files"] == ["out/a_2.py", "out/comment.md", "out/reduced_2.py"]
    assert session.triage(script, start="2.9", output="out")["files"] == first["files"]
    mine.append(world.write("out/comment.md", "mine"))
    assert "out/comment_2.md" in session.triage(script, start="2.9", output="out")["files"]
    assert [path.read_text() for path in mine] == ["mine"] * 4


def test_a_triage_of_a_reduced_script_keeps_both(world, session):
    world.history("bug")
    session.triage(world.write("reduced.py", f"x = 1\n{WORK}"), start="2.9", output="out")
    result = world.folder / "out/reduced.py"
    before = result.read_text()
    assert "x = 1" not in before and "x = 1" in (world.folder / "out/repro_reduced.py").read_text()
    assert "out/reduced_2.py" in session.triage(result, start="2.9", output="out")["files"]
    with pytest.raises(InputError, match="input"):
        session.reduce(result, output=result)
    assert result.read_text() == before


def test_a_learned_signature_is_not_written_over_an_edit(world):
    world.history("bug", "other")
    world.run("import", world.write("a.md", f"```\n{WORK}```\nPyTorch version: 2.9.0"))
    path = world.repros / "repro_a.py"
    path.write_text(edited := path.read_text().replace("# version", "# # mine\n# version"))
    assert world.outcomes("repro_a", "--torch", "2.9..2.10", "--trust") == ["bug", "other"]
    assert path.read_text() == edited


@needs_bubblewrap
def test_a_projects_file_cannot_loosen_the_sandbox(world):
    world.release("2.12.0")
    secret = world.write("private/key", "s")
    world.repro("theirs", f"open({str(secret)!r})", "reviewed = false")
    world.write("pyproject.toml", f'[tool.regtrack]\nallow_read = ["{secret.parent}"]')
    assert world.outcomes("theirs") + world.outcomes("theirs", "--allow-read", secret) == [
        "other",
        "pass",
    ]
    del world.env["REGTRACK_RELEASE_INDEX"]
    world.write("pyproject.toml", '[tool.regtrack]\nrelease_index = "releases"')
    assert "REGTRACK_RELEASE_INDEX" in world.refuses("run", "theirs")
    assert world.outcomes(world.repro()) == ["pass"]


def test_exported_settings_reach_the_users_own_script_only(world, session, monkeypatch):
    world.release("2.12.0")
    body = """
        import os
        assert "inductor" in os.environ["TORCHINDUCTOR_CACHE_DIR"]
        assert not os.environ.keys() & {"TORCHDYNAMO_X", "TRITON_X"}
    """
    world.repro("mine", body)
    world.repro("theirs", body, "reviewed = false")
    assert outcomes(session.run("mine")) == ["pass"]
    for name in ("TORCHDYNAMO_X", "TORCHINDUCTOR_CACHE_DIR", "TORCH_HUB_TOKEN"):
        monkeypatch.setenv(name, "1")
    mine, theirs = type(session)(trust=True).run(["mine", "theirs"], missing=True)["results"]
    assert (mine["outcome"], mine["variant"]) == ("bug", "TORCHDYNAMO_X=1")
    assert (theirs["outcome"], theirs["variant"]) == ("pass", "")


def test_the_warnings_of_import_reach_the_comment(world, session):
    world.history("pass", "pass")
    report = world.write("a.md", f"```\n$ MY_FLAG=1 python a.py\n```\n```\n{WORK}```")
    found = type(session)(trust=True).triage(report, start="2.9")
    assert "MY_FLAG" in found["comment"].partition("Not tested")[2]


LONG = {
    "line": f"x = [{'0.25, ' * 3000}]",
    "statement": "x = [\n" + "1,\n" * 500 + "]",
    "string": 'x = """\n' + "Some words.\n" * 100 + '"""',
    "script": "x = abs(1)\n" * 3000,
}


@pytest.mark.parametrize("kind", LONG)
def test_an_unfenced_script_is_never_cut(kind):
    code = f"import torch\n{LONG[kind].strip()}\ntorch.work(x)\n"
    assert make_draft(Report([f"It fails\n\n{code}\nThe last line fails."], "a"), ()).code == code


@pytest.mark.parametrize(
    "text",
    [
        "It fails\n\nimport torch\n" + "x = 1\n" * 6000,
        f"```\n{WORK}```\n" * 1001,
        f"```\n{WORK}```\n`torchrun --nproc-per-node 128 a.py`",
    ],
    ids=["lines", "blocks", "ranks"],
)
def test_a_limit_is_a_refusal(text):
    with pytest.raises(InputError, match="limit of"):
        make_draft(Report([text], "a"), ())


def test_a_long_chain_of_blocks_is_joined_whole():
    blocks = [
        "import torch\nx0 = 1",
        *(f"x{n + 1} = x{n} + 1" for n in range(200)),
        "torch.work(x200)",
    ]
    code = make_draft(Report(["".join(f"```\n{each}\n```\n" for each in blocks)], "a"), ()).code
    assert code.split() == "\n".join(blocks).split()


def test_running_out_of_memory_is_said_as_such(world):
    report = world.write("a.md", "```\nimport torch\n" + "f(a,b)\n" * 290_000 + "```")

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (400 * 2**20,) * 2)

    with world.start("import", report, preexec_fn=limit) as process:
        assert "memory" in process.communicate()[1]
    assert process.returncode == 3
