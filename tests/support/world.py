"""A user's folder, home and indexes, and the real program run in them."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import platformdirs

from tests.support.forks import run_forked
from tests.support.wheels import torch_wheel

ROOT = Path(__file__).resolve().parents[2]
SIGNATURE = 'signature = { type = "ValueError", message = "size u\\\\d+" }'
WORK = "import torch\ntorch.work()\n"
# Real builds are large, so tests, benchmarks and nox share the user's own cache.
SHARED_HOME = os.environ.get("REGTRACK_HOME") or str(platformdirs.user_cache_path("regtrack"))


def with_header(body, *keys, dependencies=("torch",)):
    lines = ["/// script", f"dependencies = {json.dumps(dependencies)}", "[tool.regtrack]"]
    header = "".join(f"# {line}\n" for line in (*lines, *keys, "///"))
    return header + textwrap.dedent(body)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def _hear_ctrl_c():
    """A shell's background job ignores it, and so would every program that the job starts."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class World:
    def __init__(self, folder, packages=None):
        """With `packages`, an index of stand-ins; without, real releases from the shared cache."""
        self.folder, self.releases = folder, folder / "releases"
        self.home = folder / "home" if packages else Path(SHARED_HOME)
        self.repros, self.db = folder / "mine", folder / "results.db"
        self.outside = folder / "outside"  # where a script may leave word for the test
        for each in (self.releases, self.repros, self.outside):
            each.mkdir(parents=True)
        unwanted = ("REGTRACK_", "GITHUB_TOKEN", "GH_TOKEN", "VIRTUAL_ENV", "CONDA_", "PYTEST_")
        unwanted += ("UV_INDEX", "UV_EXTRA_INDEX") * bool(packages)
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(unwanted)} | {
            "PYTHONPATH": str(ROOT),
            "COLUMNS": "80",
            "REGTRACK_DEBUG": "1",
            "REGTRACK_HOME": str(self.home),
            "REGTRACK_DB": str(self.db),
            "REGTRACK_REPROS": str(self.repros),
            "REGTRACK_ALLOW_WRITE": str(self.outside),
            "REGTRACK_NIGHTLY_INDEX": "off",
            "REGTRACK_GITHUB_API": "off",
        }
        if packages:
            self.env |= {"REGTRACK_RELEASE_INDEX": str(self.releases), "UV_DEFAULT_INDEX": packages}
        elif index := os.environ.get("REGTRACK_RELEASE_INDEX"):
            self.env["REGTRACK_RELEASE_INDEX"] = index

    def release(self, version, behaviour="pass", **options):
        return torch_wheel(self.releases, version, behaviour, **options)

    def history(self, *behaviours):
        """Releases 2.9.0, 2.10.0 and so on."""
        for minor, behaviour in enumerate(behaviours, 9):
            self.release(f"2.{minor}.0", behaviour)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def repro(self, name="mine", body=WORK, *keys, **options):
        return self.write(f"mine/{name}.py", with_header(body, *keys, **options))

    def spawn(self, command, **options):
        usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        usual |= {"preexec_fn": _hear_ctrl_c, "env": self.env}
        return subprocess.Popen(command, **usual | options, cwd=self.folder, encoding="utf-8")

    def start(self, *arguments, **options):
        return self.spawn([sys.executable, "-m", "regtrack", *map(str, arguments)], **options)

    def _finished(self, arguments, stdin):
        """What a process reads only as it starts needs a new interpreter."""
        as_usual = {"PYTHONPATH": str(ROOT), "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH")}
        if all(self.env.get(name) == value for name, value in as_usual.items()):
            return run_forked([*map(str, arguments)], self.env, self.folder, stdin)
        with self.start(*arguments, stdin=subprocess.PIPE) as process:
            out, err = process.communicate(stdin)
        return process.returncode, out, err

    def run(self, *arguments, code=0, stdin=""):
        status, out, err = self._finished(arguments, stdin)
        assert code in (None, status), f"exit {status}\n{out}\n{err}"
        assert "Traceback (most recent" not in err, err
        return subprocess.CompletedProcess(arguments, status, out, err)

    def refuses(self, *arguments, code=2):
        """The error message."""
        return self.run(*arguments, code=code).stderr

    def json(self, *arguments, code=0):
        return json.loads(self.run(*arguments, "--json", code=code).stdout)

    def results(self, *arguments, code=0):
        return self.json("run", *arguments, code=code)["results"]

    def outcomes(self, *arguments, code=0):
        return [result["outcome"] for result in self.results(*arguments, code=code)]

    def transitions(self, *arguments, code=0):
        found = self.json("bisect", *arguments, code=code)["transitions"]
        return [(t["kind"], t["before"], t["after"], *t["untested"]) for t in found]


def outcomes(batch):
    return [result["outcome"] for result in batch["results"]]
