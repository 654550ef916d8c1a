"""A plain trial: this process becomes `python FILE`, with nothing of the worker's left in it."""

from __future__ import annotations

import contextlib
import getpass
import glob
import json
import os
import sys

from ..observe.reads import is_unreviewed
from ..protocol import Job
from ..report import Report
from .view import put

_RUNTIME = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_STOP = "import os\nopen({report!r}, 'a').write({event!r})\nos.kill(os.getpid(), 9)\n"


def _stop_at_unreviewed(job: Job, report: Report) -> None:
    """No hook can stop an import of a stranger's file here, so in the view that file does."""
    for path in glob.glob(glob.escape(os.path.dirname(job["path"])) + "/*.[pP][yY]"):
        if path != job["path"] and is_unreviewed(path):
            event = json.dumps({"unreviewed": path[len(job["prefix"]) :]}) + "\n"
            put(path, _STOP.format(report=report.path, event=event))


def _share_headers(shared: str) -> None:
    """Inductor keeps precompiled headers in the temporary folder, under a hash of their text."""
    headers = os.path.join(shared, "headers")
    with contextlib.suppress(OSError, KeyError):
        os.makedirs(headers, exist_ok=True)
        if os.access(headers, os.W_OK):
            folder = os.path.join(os.environ["TMPDIR"], f"torchinductor_{getpass.getuser()}")
            os.makedirs(folder, exist_ok=True)
            os.symlink(headers, os.path.join(folder, "precompiled_headers"))


def become_script(job: Job, report: Report, shared: str) -> None:
    """Never returns."""
    if job["watch"]:
        _stop_at_unreviewed(job, report)
    _share_headers(shared)
    paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    if theirs := [path for path in paths if path and not path.startswith(_RUNTIME)]:
        os.environ["PYTHONPATH"] = os.pathsep.join(theirs)
    report.add(started=True)
    os.execv(sys.executable, [sys.executable, job["path"], *job["args"]])
