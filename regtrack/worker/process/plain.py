"""A plain trial: this process becomes `python FILE`, with nothing of the worker's left in it."""

from __future__ import annotations

import glob
import json
import os
import sys

from ..observe.reads import installed_folders, is_unreviewed
from ..protocol import Job
from ..report import Report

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


def become_script(job: Job, report: Report) -> None:
    """Never returns."""
    paths = os.environ.pop("PYTHONPATH", "").split(os.pathsep)
    if theirs := [path for path in paths if path and not path.startswith(_RUNTIME)]:
        os.environ["PYTHONPATH"] = os.pathsep.join(theirs)
    job["installed"] += filter(None, sys.path)
    report.add(started=True, installed=installed_folders(job))
    os.execv(sys.executable, [sys.executable, job["path"], *job["args"]])
