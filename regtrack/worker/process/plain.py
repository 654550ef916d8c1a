"""A plain trial: this process becomes `python FILE`, with nothing of the worker's left in it."""

from __future__ import annotations

import contextlib
import getpass
import glob
import json
import os
import shutil
import sys

from ..observe.reads import is_unreviewed
from ..protocol import Job
from ..report import Report
from ..speedups.shortcuts import PROBES

_RUNTIME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_STOP = "import os\nopen({report!r}, 'a').write({event!r})\nos.kill(os.getpid(), 9)\n"


def stops(job: Job) -> dict[str, str]:
    """Texts for the unreviewed files beside the script. No hook can stop their import here."""
    report = os.path.join(job["folder"], "report-0.jsonl")
    texts = {}
    for path in glob.glob(glob.escape(os.path.dirname(job["path"])) + "/*.[pP][yY]"):
        if path != job["path"] and is_unreviewed(path):
            event = json.dumps({"unreviewed": path}) + "\n"
            texts[path] = _STOP.format(report=report, event=event)
    return texts


def _share_headers(shared: str) -> None:
    """Inductor keeps precompiled headers in the temporary folder, under a hash of their text."""
    headers = os.path.join(shared, "headers")
    with contextlib.suppress(OSError, KeyError):
        os.makedirs(headers, exist_ok=True)
        folder = os.path.join(os.environ["TMPDIR"], f"torchinductor_{getpass.getuser()}")
        own = os.path.join(folder, "precompiled_headers")
        os.makedirs(folder, exist_ok=True)
        if os.access(headers, os.W_OK):
            os.symlink(headers, own)
            return
        os.mkdir(own)  # the sandbox may only read them, and Inductor puts its locks beside them
        for path in glob.glob(glob.escape(headers) + "/*.h*"):
            os.symlink(path, os.path.join(own, os.path.basename(path)))


def _copy_probes(job: Job, shared: str) -> None:
    """Inductor's cache gets its probes of the processor, as any earlier script would leave them."""
    cache = job["env"]["TORCHINDUCTOR_CACHE_DIR"]
    if os.path.dirname(cache) == job["folder"]:  # and not one that the user named
        with contextlib.suppress(OSError):
            shutil.copytree(os.path.join(shared, "isa", PROBES), cache, dirs_exist_ok=True)


def become_script(job: Job, report: Report, shared: str) -> None:
    """Never returns."""
    _share_headers(shared)
    _copy_probes(job, shared)
    paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    if theirs := [path for path in paths if path and not path.startswith(_RUNTIME)]:
        os.environ["PYTHONPATH"] = os.pathsep.join(theirs)
    report.add(started=True)
    os.execv(sys.executable, [sys.executable, job["path"], *job["args"]])
