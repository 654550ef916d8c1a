"""Choose how each trial is shown the user's files, so that it cannot change them.

An overlay is best. Where the machine allows none, the trial gets copies, and Landlock or bubblewrap
makes all else read-only. With neither, only a single run of a script is allowed.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from regtrack.support.errors import UnconfinedError
from regtrack.support.scratch import remove, scratch
from regtrack.support.text import counted, size
from regtrack.tracker.builds import uv
from regtrack.tracker.builds.runtime import runtime_folder
from regtrack.tracker.execution.local import sandbox
from regtrack.tracker.execution.local.spawning import declared_variables
from regtrack.tracker.execution.local.survey import Survey, survey
from regtrack.tracker.model.request import TrialSpec
from regtrack.tracker.model.script import strings
from regtrack.worker.observe.reads import is_device
from regtrack.worker.process import copying, linux
from regtrack.worker.process.view import NO_NAMESPACE, is_within
from regtrack.worker.protocol import Guard, ViewPlan

_PATH = re.compile(r"[\w./][\w./ +@-]{0,299}")
_HOME_FOLDERS = ("builds", "own", "work", "kept", "runtime", "pythons", uv.CACHE)
# Where an overlay may keep its changes: the trial's own folder, unless that is on NFS or the like.
_PLACES_FOR_CHANGES = (None, "/tmp", "/dev/shm")
_NOT_INPUT = ("/proc/", "/sys/", "/etc/", "/usr/")


@dataclass(frozen=True)
class View:
    """How one script's trials see the user's files."""

    plan: ViewPlan  # without the paths that belong to a single trial
    changes_in: str | None = None
    complete: bool = True  # whether all that the script may open is watched

    def of_copies(self, guard: Guard) -> "View":
        return replace(self, plan=self.plan | {"way": "copy", "guard": guard})

    @contextmanager
    def for_trial(self, folder: Path, writable: list[str]) -> Iterator[ViewPlan]:
        """The plan for the trial whose own folder this is."""
        own = os.path.realpath(folder)
        with ExitStack() as stack:
            changes = f"{own}/changes"
            if self.changes_in:
                changes = tempfile.mkdtemp(prefix="regtrack-", dir=self.changes_in)
                stack.callback(remove, Path(changes))
            plan = self.plan.copy()
            plan["root"] = f"{own}/view"
            plan["changes"] = changes
            plan["writable"] = [own, *map(os.path.realpath, writable)]
            yield plan


def _paths_named(spec: TrialSpec) -> list[str]:
    """The strings of a script, its arguments and its variables that could be paths."""
    request = spec.request
    arguments = [word.rpartition("=")[2] for word in request.arguments]
    texts = {*strings(request.repro.tree), *arguments, *declared_variables(spec).values()}
    return sorted(text for text in texts if _PATH.fullmatch(text) and text.strip("./"))


def _named_beside(folder: str, texts: list[str]) -> list[str]:
    """What relative paths such as `../data` or `.cache/x` name, which a survey would not reach."""
    named = set()
    for text in texts:
        path = os.path.normpath(os.path.join(folder, text))
        if not os.path.exists(path):  # perhaps the start of a name that is computed
            path = os.path.dirname(path)
        if text.startswith(".") and os.path.exists(path) and not is_within(folder, path):
            named.add(path)
    return sorted(named)


def _named_absolutely(texts: list[str]) -> list[str]:
    paths = [os.path.realpath(text) for text in texts if text.startswith("/")]
    starts = [f"{path}/" if os.path.isdir(path) else path for path in paths]
    return [start for start in starts if not (start.startswith(_NOT_INPUT) or is_device(start))]


def _download_places(spec: TrialSpec) -> list[str]:
    variables = os.environ | declared_variables(spec)
    named = [variables.get(name) for name in copying.CACHE_VARIABLES]
    places = [os.path.expanduser(place) for place in ("~", "~/.cache", *named) if place]
    return [os.path.realpath(place) for place in places]


class _Overlay(NamedTuple):
    """What came of trying overlays for one folder."""

    changes_in: str | None
    why_not: str  # empty if they work


class Views:
    """The view of each script. A command works it out once, and tries it before any trial."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._ours = [os.path.realpath(home / name) for name in _HOME_FOLDERS]
        self._surveys: dict[object, Survey] = {}
        self._overlays: dict[str, _Overlay] = {}
        self._lock = threading.Lock()

    def _rehearse(self, view: View) -> subprocess.CompletedProcess[str]:
        with scratch(self._home) as folder, view.for_trial(folder, []) as plan:
            return subprocess.run(
                [sys.executable, "-S", "-E", "-m", "_regtrack_worker.process.view"],
                input=json.dumps(plan),
                cwd=runtime_folder(self._home),
                capture_output=True,
                text=True,
            )

    def _overlay(self, plan: ViewPlan) -> _Overlay:
        reason = ""
        for place in _PLACES_FOR_CHANGES:
            if place and not os.access(place, os.W_OK):
                continue
            done = self._rehearse(View(plan, place))
            if done.returncode == 0:
                return _Overlay(place, "")
            reason = reason or done.stdout.strip() or "it could not be mounted"
            if done.returncode == NO_NAMESPACE:
                break
        return _Overlay(None, reason)

    def _survey(self, spec: TrialSpec, folder: str, named: list[str]) -> Survey:
        if spec.containment == "sandbox" and not spec.readable:
            return Survey()
        key = folder, *named
        if key not in self._surveys:
            self._surveys[key] = survey(folder, named, self._ours)
        return self._surveys[key]

    def _with_overlays(self, spec: TrialSpec) -> View:
        folder = str(spec.request.repro.path.parent)
        texts = _paths_named(spec)
        named = _named_beside(folder, texts)
        absolute = _named_absolutely(texts)
        found = self._survey(spec, folder, named)
        places = [*named, *found.linked, *map(os.path.dirname, absolute), *_download_places(spec)]
        plan = ViewPlan(
            way="overlay",
            folder=folder,
            root="",
            changes="",
            named=named,
            places=places,
            ours=self._ours,
            writable=[],
            granted=[*spec.granted],
            guard="none",
            watched=[*found.folders, *map(os.path.dirname, named)],
            watched_outside=absolute,
        )
        if spec.experiment:  # it is not stored, so what it opens does not matter
            plan["watched"] = []
            plan["watched_outside"] = []
        return View(plan, complete=found.complete)

    def choose(self, spec: TrialSpec) -> tuple[TrialSpec, View]:
        """The view, and the spec, which says so if only bubblewrap can protect the files."""
        with self._lock:
            view = self._with_overlays(spec)
            folder = view.plan["folder"]
            if spec.containment == "sandbox":
                return spec, view.of_copies("sandbox")
            if not os.path.isdir(folder):
                self._overlays[folder] = _Overlay(None, "the script's folder is gone")
            if folder not in self._overlays:
                self._overlays[folder] = self._overlay(view.plan)
            overlay = self._overlays[folder]
        if not overlay.why_not:
            return spec, replace(view, changes_in=overlay.changes_in)
        if linux.has_landlock():
            return spec, view.of_copies("landlock")
        if not sandbox.unavailable():
            return replace(spec, read_only=True), view.of_copies("bubblewrap")
        _refuse_if_unsafe(spec, view.plan, overlay.why_not)
        return spec, view.of_copies("none")


def _refuse_if_unsafe(spec: TrialSpec, plan: ViewPlan, why_no_overlay: str) -> None:
    """Copies alone keep in what a script writes by a relative path, and nothing else."""
    repro = spec.request.repro
    lack = (
        f"this machine allows no overlay ({why_no_overlay}), has no Landlock,"
        f" and {sandbox.unavailable()}"
    )
    if too_large := copying.divide(plan)[1]:
        limit = f"{size(copying.MAX_BYTES)} and {counted(copying.MAX_FILES, 'file')}"
        cause = (
            f"{repro.name} was not run, since it could change {too_large[0]}. That is too"
            f" large to copy (the limit is {limit}), and {lack}."
        )
        tip = "Move the script to a folder of its own, and name its data by absolute paths."
        raise UnconfinedError(cause, f"{tip} {sandbox.remedy()}")
    if not (spec.request.once or spec.granted or repro.is_bundled):
        cause = (
            f"{repro.name} would run many times, and each run could change your files by an"
            f" absolute path: {lack}."
        )
        tip = "If that does no harm, give --allow-write with the folder that it writes to."
        raise UnconfinedError(cause, f"{tip} {sandbox.remedy()}")
