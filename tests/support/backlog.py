"""Reports of bugs in a stand-in torch with a known history, and a `gh` that only logs."""

import json
import subprocess
import sys

CORE = """
def work(name):
    kind = {failing}.get(name)
    if kind:
        raise kind(f"the {{name}} size u3 is unknown")
"""
FAILING = {
    "2.9.0": "dict(fixed=ValueError, live=ValueError, other=ValueError)",
    "2.10.0": "dict(live=ValueError, other=ValueError, new=ValueError)",
    "2.11.0": "dict(live=ValueError, other=KeyError, new=ValueError)",
}
GH = """
import json, os, sys, time
verb, number = sys.argv[2:4]
if os.environ.get("GH_REFUSES") == number:
    sys.exit("HTTP 403: was submitted too quickly")
body = open(sys.argv[-1]).read() if verb == "comment" else ""
with open(sys.argv[0] + ".log", "a") as log:
    print(json.dumps([verb, int(number), body]), file=log)
if os.environ.get("GH_HANGS_UP") == number:
    sys.exit("connection reset")
time.sleep(0.3 * (os.environ.get("GH_IS_SLOW") == number))
"""


def release(world, version, failing):
    world.release(version, files={"torch/core.py": CORE.format(failing=failing)})


def releases(world):
    for version, failing in FAILING.items():
        release(world, version, failing)


def script(name, more=""):
    return f"import torch\n{more}\ntorch.work({name!r})\n"


def report(name, version="2.9.0", more=""):
    error = f"```\nValueError: the {name} size u3 is unknown\n```"
    return f"```python\n{script(name, more)}```\n{error}\nPyTorch version: {version}"


def by_number(found):
    return {int(issue["url"].rpartition("/")[2]): issue for issue in found["issues"]}


class Poster:
    """Runs post.sh. What `gh` logs reaches the loopback GitHub afterwards. `sleep` only logs."""

    def __init__(self, world, github=None):
        self.world, self.github, self.said, self.code = world, github, "", None
        self.log = world.folder / "bin/gh.log"
        world.write("bin/gh", f"#!{sys.executable} -S{GH}").chmod(0o755)
        world.write("bin/sleep", '#!/bin/sh\necho "$1" >> "$0.log"').chmod(0o755)

    def start(self, script="sweep/post.sh", **env):
        self.log.write_text("")
        path = f"{self.log.parent}:{self.world.env['PATH']}"
        return self.world.spawn(
            ["sh", script], env=self.world.env | {"PATH": path} | env, start_new_session=True
        )

    def calls(self):
        return [tuple(json.loads(line)) for line in self.log.read_text().splitlines()]

    def finish(self, process: subprocess.Popen):
        self.said = process.communicate()[1]
        self.code = process.returncode
        assert "Traceback" not in self.said, self.said
        for verb, number, body in self.calls() if self.github else ():
            issue = self.github.issues[number]
            if verb == "close":
                issue["state"] = "closed"
            else:
                issue["comments"].append(body)
        return [call[:2] for call in self.calls()]

    def __call__(self, *script, **env):
        """The verb and the number of each call of gh."""
        return self.finish(self.start(*script, **env))

    def pauses(self):
        return [float(word) for word in self.log.with_name("sleep.log").read_text().split()]
