"""An outcome depends neither on a script's folder nor on whether its trial was a fork."""

import pytest

from tests.support.world import WORK, outcomes, with_header

FOLDERS = ["bugs", "torch/bugs", "test/inductor", "testing", "site-packages"]
ENDINGS = {
    "print(typo)": ((), "other"),
    "assert 1 == 2": (('symptom = "wrong-value"',), "bug"),
    "1 / 0": (('symptom = "wrong-value"',), "other"),
}
LAZY = {
    "torch/core.py": "def work():\n    import torch._dynamo\n",
    "torch/_dynamo/__init__.py": "TABLES = [[n] for n in range(400000)]\n",
}
OWNER = """
    import gc, weakref, torch
    class Owner:
        scale = 2
    owner = Owner()
    {}
    proxy = weakref.proxy(owner)
    gc.collect()
    {}
    torch.work()
    proxy.scale
"""


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("line", ENDINGS)
def test_a_folders_name_changes_no_outcome(world, session, line, plain):
    world.release("2.12.0")
    keys, right = ENDINGS[line]
    scripts = [world.write(f"p/{name}/a.py", with_header(line, *keys)) for name in FOLDERS]
    assert outcomes(session.run(scripts, plain=plain)) == [right] * len(FOLDERS)


def test_a_script_that_can_tell_when_garbage_goes_is_run_cold(world, session):
    world.release("2.12.0", files=LAZY)
    dies = world.write("dies.py", OWNER.format("owner.me = owner", "del owner"))
    lives = world.write("lives.py", OWNER.format("", ""))
    results = session.run([dies, lives])["results"]
    assert [(r["outcome"], r["mode"]) for r in results] == [("bug", "cold"), ("pass", "warm")]


def test_a_variable_that_a_helper_sets_reaches_torch_in_experiments_too(world, session):
    core = "import os\nON = os.environ.get('FEATURE')\ndef work():\n    assert not ON, 'size u3'"
    world.release("2.12.0", files={"torch/core.py": core})
    world.write("p/config.py", "import os\nos.environ['FEATURE'] = '1'")
    script = world.write("p/train.py", f"import config\nunused = 1\n{WORK}")
    found = session.reduce(script, torch="2.12", budget=60)
    assert found["confirmed"] and "FEATURE" in found["source"]
