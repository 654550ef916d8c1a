"""Choose how each trial is shown the user's files, so that it cannot change them.

An overlay is best. Where the machine allows none, the trial gets copies, and what is too large to
copy is made read-only by Landlock or by the sandbox. With neither, the trial is refused.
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

from regtrack.builds import uv
from regtrack.builds.runtime import runtime_folder
from regtrack.execution.local import sandbox
from regtrack.execution.local.spawning import declared_variables
from regtrack.execution.local.survey import Survey, survey
from regtrack.model.request import TrialSpec
from regtrack.model.script import strings
from regtrack.support.errors import InputError
from regtrack.support.scratch import remove, scratch
from regtrack.support.text import counted, size
from regtrack.worker.process import copying, linux
from regtrack.worker.process.view import NO_NAMESPACE, is_within
from regtrack.worker.protocol import ViewPlan

_PATH = re.compile(r"[\w./][\w./ +@-]{0,299}")
_HOME_FOLDERS = ("builds", "own", "work", "kept", "runtime", "pythons", uv.CACHE)
# Where an overlay may keep its changes: the trial's own folder, unless that is on NFS or the like.
_PLACES_FOR_CHANGES = (None, "/tmp", "/dev/shm")
_NOT_INPUT = ("/dev/", "/proc/", "/sys/", "/etc/", "/usr/")


@dataclass(frozen=True)
class View:
    """How one script's trials see the user's files."""

    plan: ViewPlan  # without the paths that belong to a single trial
    changes_in: str | None = None
    complete: bool = True  # whether all that the script may open is watched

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
            plan["root"], plan["changes"] = f"{own}/view", changes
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
    return [start for start in starts if not start.startswith(_NOT_INPUT)]


class Views:
    """The view of each script. A command works it out once, and tries it before any trial."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._ours = [os.path.realpath(home / name) for name in _HOME_FOLDERS]
        self._surveys: dict[object, Survey] = {}
        self._overlays: dict[object, tuple[str | None, bool] | str] = {}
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

    def _overlay(self, plan: ViewPlan) -> tuple[str | None, bool] | str:
        """Where an overlay can keep its changes and whether it is confined, or why none works."""
        attempts = [plan]
        if plan["links"]:  # one may lie where it cannot be replaced
            attempts.append(plan | {"confined": True, "links": {}})
        reason = ""
        for attempt in attempts:
            for place in _PLACES_FOR_CHANGES:
                if place and not os.access(place, os.W_OK):
                    continue
                done = self._rehearse(View(attempt, place))
                if done.returncode == 0:
                    return place, attempt["confined"]
                reason = reason or done.stdout.strip()
                if done.returncode == NO_NAMESPACE:
                    return reason
        return reason

    def _first_plan(self, spec: TrialSpec) -> tuple[ViewPlan, Survey]:
        folder = str(spec.request.repro.path.parent)
        sandboxed = spec.containment == "sandbox"
        texts = _paths_named(spec)
        named = _named_beside(folder, texts)
        key = folder, *named
        if sandboxed and not spec.readable:
            found = Survey()
        elif key in self._surveys:
            found = self._surveys[key]
        else:
            found = self._surveys[key] = survey(folder, named, self._ours)
        # Where links may have been missed, no path at all may lead out.
        confined = spec.request.confined or not found.complete
        plan = ViewPlan(
            way="overlay",
            folder=folder,
            root="",
            changes="",
            links={} if confined else found.links,
            named=named,
            ours=self._ours,
            writable=[],
            confined=confined,
            sandboxed=sandboxed,
            watched=[*found.folders, *map(os.path.dirname, named)],
            watched_outside=_named_absolutely(texts),
        )
        if spec.experiment:  # it is not stored, so what it opens does not matter
            plan["watched"], plan["watched_outside"] = [], []
        return plan, found

    def choose(self, spec: TrialSpec) -> tuple[TrialSpec, View]:
        """The view, and the spec, which is moved to the sandbox if only that can protect files."""
        with self._lock:
            plan, found = self._first_plan(spec)
            copy = View(plan | {"way": "copy"}, complete=found.complete)
            if plan["sandboxed"] or not os.path.isdir(plan["folder"]):
                return spec, copy
            key = plan["folder"], plan["confined"], *plan["links"]
            if key not in self._overlays:
                self._overlays[key] = self._overlay(plan)
            overlay = self._overlays[key]
        if not isinstance(overlay, str):
            place, confined = overlay
            if confined:
                plan = plan | {"confined": True, "links": {}}
            return spec, View(plan, place, found.complete)
        if linux.has_landlock():
            return spec, copy
        too_large = copying.divide(plan)[1]
        if (too_large or plan["confined"]) and not sandbox.unavailable():
            readable = (plan["folder"], *plan["named"], *found.links.values())
            contained = replace(spec, containment="sandbox", readable=readable)
            return contained, replace(copy, plan=copy.plan | {"sandboxed": True})
        if too_large:
            raise _refusal(spec, too_large[0], overlay)
        return spec, copy


def _refusal(spec: TrialSpec, too_large: str, why_no_overlay: str) -> InputError:
    limit = f"{size(copying.MAX_BYTES)} and {counted(copying.MAX_FILES, 'file')}"
    cause = (
        f"{spec.request.repro.name} was not run, since it could change {too_large}. That is too"
        f" large to copy (the limit is {limit}), and this machine allows no overlay"
        f" ({why_no_overlay}), has no Landlock, and {sandbox.unavailable()}."
    )
    tip = "Move the script to a folder of its own, and name its data by absolute paths."
    return InputError(cause, f"{tip} {sandbox.INSTALL}")
