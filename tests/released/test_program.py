"""What was released keeps working: `program.py` gets the answers that it got from commit 3c28939.

To record them again, give a checkout of that commit in REGTRACK_RELEASED. Databases of both
released formats are opened in tests/store.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import msgspec

from regtrack import Session, documents
from tests.support.world import SIGNATURE, WORK

HERE = Path(__file__).parent
CORE = """
def limit(): return {}
def work():
    if limit() < 9:
        raise ValueError("size u3 is unknown")
"""
COUNTING = "import torch\nprint('regtrack-metric limit', torch.core.limit())\n"
REPORT = f"# It fails\n```python\n{WORK}```\n```\nValueError: size u3 is unknown\n```\n"
# Of these only the type is promised: they differ from run to run, or are prose.
VARYING = {
    *("bytes", "duration", "freed", "id", "key", "last_used", "seconds", "seed", "stamp", "trial"),
    *("cap", "first_run", "interpreter", "logs", "machine", "metrics", "python", "started"),
    *("comment", "detail", "details", "files", "log", "notes", "rungs", "untested", "wheel"),
    *("environment", "frames", "labels", "revision", "summary", "trials"),
}


def comparable(value, folder):
    if isinstance(value, dict):
        return {
            key: type(each).__name__ if key in VARYING else comparable(each, folder)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [comparable(each, folder) for each in value]
    return value.replace(str(folder), "FOLDER") if isinstance(value, str) else value


def differences(old, new, path="answers"):
    """A dictionary may have gained keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new.get(key, "ABSENT"), f"{path}[{key!r}]")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}[{number}]")
    elif old != new:
        yield f"{path} was {old!r} and is {new!r}"


def test_a_program_written_for_the_release_gets_the_same_answers(world):
    for minor, limit in ((9, 5), (10, 5), (11, 99)):
        world.release(f"2.{minor}.0", files={"torch/core.py": CORE.format(limit)})
    world.repro("mine", f"unused = 1\n{WORK}", SIGNATURE, 'tags = ["old"]', 'title = "Mine"')
    world.repro("counting", COUNTING)
    world.write("report.md", f"{REPORT}PyTorch version: 2.10.0\n")
    if released := os.environ.get("REGTRACK_RELEASED"):
        world.env["PYTHONPATH"] = released
    command = [sys.executable, HERE / "program.py"]
    done = subprocess.run(command, cwd=world.folder, env=world.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = json.loads(done.stdout)
    answers = comparable(printed, world.folder)
    if released:
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in answers.items())
        (HERE / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    assert [*differences(json.loads((HERE / "answers.json").read_text()), answers)] == []
    if released:
        return
    for name, answer in printed.items():
        returns = getattr(getattr(Session, name, None), "__annotations__", {}).get("return", "")
        if returns.startswith("documents.") and name not in ("ablate", "doctor"):
            declared = getattr(documents, returns.removeprefix("documents."))
            assert msgspec.convert(answer, declared) == answer, f"{name} is no {returns}"
