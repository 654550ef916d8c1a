"""Run one script in this process, and report what happened. It judges nothing."""

from __future__ import annotations

import ast
import atexit
import builtins
import contextlib
import faulthandler
import gc
import importlib.util
import linecache
import os
import random
import sys
import tempfile
import threading
import time
import traceback
import types
from typing import Any

from . import facts, hooking
from .importing import when_imported
from .observe import chain, devices
from .observe.calls import Call, Interceptor
from .observe.conduct import tell_gpu, wait_for_gpus
from .observe.measuring import Meter
from .observe.reads import installed_folders
from .observe.suites import Suite
from .process import patching
from .process.children import Watch
from .protocol import Job
from .report import Report
from .speedups import patterns, shadows, warm
from .speedups.fidelity import Fidelity

leave = os._exit  # the real one


def report_of(job: Job, rank: int) -> Report:
    return Report(os.path.join(job["folder"], f"report-{rank}.jsonl"))


def enter(job: Job, rank: int) -> None:
    """Take on the working folder and the variables of `python FILE` in the trial's view."""
    job["path"] = job["prefix"] + job["path"]
    os.chdir(os.path.dirname(job["path"]))
    os.environ.update(job["env"])
    if job["ranks"]:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))


def _tree(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _collect_again(torch: Any) -> None:
    gc.freeze()
    gc.enable()


def _is_failure(error: BaseException | None) -> bool:
    """Whether Python would exit with a status other than 0."""
    if isinstance(error, SystemExit):
        return error.code is not None and not (isinstance(error.code, int) and error.code == 0)
    return error is not None


def _left_where_it_asked(error: BaseException, questions: list[tuple[str, int]]) -> bool:
    """Whether the script ended inside the very `if` or `assert` that asked about GPUs."""
    frames = traceback.walk_tb(error.__traceback__)
    stops = [(frame.f_code.co_filename, line) for frame, line in frames]
    for file, asked in questions:
        lines = [line for name, line in stops if name == file][-1:]
        if not lines:
            continue
        for node in ast.walk(_tree("".join(linecache.getlines(file)))):
            if isinstance(node, (ast.If, ast.Assert)):
                asks = node.test.lineno <= asked <= (node.test.end_lineno or 0)
                if asks and node.lineno <= lines[0] <= (node.end_lineno or 0):
                    return True
    return False


class Trial:
    """One rank of a trial, from its preparation to its last report."""

    def __init__(self, job: Job, rank: int) -> None:
        self.job = job
        self.rank = rank
        self.report = report_of(job, rank)
        self.meter = Meter(job["measure"])
        self.interceptor: Interceptor | None = None
        self.eager: Any = None
        self.observer: Any = None
        self.fidelity: Fidelity | None = None  # only in a fork
        self._error: BaseException | None = None
        self._ended = False
        # Whether to skip torch's own teardown, where a crash could not change what is concluded.
        self.hasty = bool((job["instruments"] or {}).get("hasty"))

    def _run_cold(self, reason: str) -> None:
        self.report.add(needs_cold=reason)
        leave(0)

    def _on_torch(self, torch: Any, seed: int) -> None:
        job = self.job
        self.report.add(torch=facts.loaded(torch))
        if hasattr(torch, "manual_seed"):
            torch.manual_seed(seed)
        if job["fixes"]:
            results = patching.apply_fixes(job["fixes"])
            self.report.add(fixes=results)
            if job["strict_fixes"] and any(r["status"] == "incompatible" for r in results):
                leave(0)
        override = (job["instruments"] or {}).get("override")
        checked = "eager" in job["oracles"] and hasattr(torch, "autograd")
        watched = checked or "time" in job["measure"]
        if override is not None or watched:
            self.interceptor = Interceptor(torch, override, self.report)
            self.interceptor.around = self._around if watched else None
            self.interceptor.install()
        if checked and self.interceptor:
            from .oracles.eager import EagerOracle

            self.eager = EagerOracle(self.watch.setting, torch, self.interceptor)
            self.eager.start()
            self.watch.oracles.insert(0, self.eager)

    def _around(self, call: Call) -> Any:
        if "time" in self.job["measure"]:
            self.meter.remember(call)
        return self.eager.around(call) if self.eager else call.compiled(*call.args, **call.kwargs)

    def _execute(self, main: types.ModuleType) -> None:
        path = self.job["path"]
        main.__file__ = path
        vars(main)["__builtins__"] = builtins
        sys.modules["__main__"] = main
        code = compile(self.job["source"], path, "exec", dont_inherit=True)
        self.watch.reads.on_code(code)
        exec(code, vars(main))

    def _script(self) -> None:
        # The stored source runs, not the file, which may have been edited since it was read.
        path = self.job["path"]
        source = self.job["source"]
        if self.job["test"]:
            return self.suite.run_pytest(path, self.job["test"])
        lines = [line + "\n" for line in source.split("\n")]
        linecache.cache[path] = (len(source), None, lines, path)
        main = types.ModuleType("__main__")
        self._execute(main)
        self.suite.run_uncalled(source, vars(main))

    def _tell_failure(self, error: BaseException) -> None:
        self._error = error
        with contextlib.suppress(Exception):
            traceback.print_exception(type(error), error, error.__traceback__, file=sys.__stderr__)
        if isinstance(error, ModuleNotFoundError) and error.name:  # it may be put there yet
            stem = os.path.join(os.path.dirname(self.job["path"]), error.name.replace(".", "/"))
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                self.watch.reads.note(name)
        links = chain.describe(error)
        links[0]["lacks_device"] = devices.lacking(_tree(self.job["source"]), links[0]["message"])
        self.report.add(chain=links, natural=self.watch.asides.is_natural(links))

    def _end(self, error: BaseException | None) -> int:
        """Report how the script ended. Returns the status that plain Python would exit with."""
        self._ended = True
        if self.fidelity:
            self.fidelity.finish()
        if not _is_failure(error):
            try:
                wait_for_gpus()
            except Exception as late:
                error = late
        if error and _left_where_it_asked(error, self.watch.conduct.places):
            self.report.add(left_where_it_asked=True)
        if error and _is_failure(error):
            self._tell_failure(error)
        if self.report.in_child:  # a fork of the script's
            self.watch.asides.uncaught("child", error)
        self.report.add(ended=time.time(), notes=self.suite.notes, tests=self.suite.summary())
        tell_gpu(self.report)
        if isinstance(error, SystemExit) and isinstance(error.code, int):
            return error.code % 256
        return int(_is_failure(error))

    def _finish(self) -> None:
        self.report.add(measurements=self.meter.read())
        if self.observer and self.rank == 0:
            self.report.add(observed=self.observer.read(self.meter.profile))
        unchecked = "eager" in self.job["oracles"] and not self.eager and not self.job["checks"]
        if unchecked and not self._error:
            self.report.add(unjudged="the eager oracle cannot judge it: nothing was compiled")
        self.watch.finish(self._error)
        self.report.add(hooks=hooking.states(), faults=hooking.faults, finished=True)

    def _on_exit(self, status: int) -> None:
        """The script leaves at once, through os._exit."""
        if not self._ended and status == 0:
            self._end(None)
        self._finish()

    def _why_not_warm(self, beside: set[str]) -> str:
        if beside:
            return f"a file beside it is named like the module {min(beside)}"
        module = shadows.used_without_import(_tree(self.job["source"]))
        return f"it uses {module} without importing it" if module else ""

    def _prepare(self, forked: bool) -> None:
        job = self.job
        beside = shadows.shadowed(os.path.dirname(job["path"]))
        if forked and (reason := self._why_not_warm(beside)):
            self._run_cold(reason)
        enter(job, self.rank)
        tempfile.tempdir = None
        sys.argv = [job["path"], *job["args"]]
        job["installed"] = [*job["installed"], *filter(None, sys.path)]
        sys.path.insert(0, os.path.dirname(job["path"]))
        if forked:
            warm.forget_folders()
        faulthandler.enable()
        chain.needles[:] = job["needles"]
        seed = job["seed"] + self.rank
        random.seed(seed)
        if job["instruments"] is not None:
            from .observe.experiments import Observer

            self.observer = Observer(job["instruments"], self.report)
        self.watch = Watch(job, self.report)
        self.suite = Suite(self.report, self.watch.asides)
        self.suite.watch()
        self.watch.start(self._on_exit)
        self.report.add(installed=installed_folders(job))
        if forked:
            self.fidelity = Fidelity(self.watch.reads.is_users, self._run_cold)
            self.watch.reads.on_variable = self.fidelity.on_variable
            self.watch.reads.on_code = self.fidelity.on_code
            # A new process would by then have collected its garbage, while importing the compiler.
            self.watch.conduct.before_first_work = gc.collect
        shadows.forget(beside)
        when_imported("numpy.random", lambda module: module.seed(seed))
        when_imported("torch", lambda torch: self._on_torch(torch, seed))
        if "torch" not in sys.modules:
            if self.hasty:  # as in a warm parent
                gc.disable()
                when_imported("torch", _collect_again)
            self.report.add(would_load=getattr(importlib.util.find_spec("torch"), "origin", None))

    def run(self, *, forked: bool) -> int:
        """Returns the exit status."""
        self._prepare(forked)
        patterns.misfit.append(lambda: self._run_cold("Inductor's patterns were not for it"))
        self.report.add(started=True, faults=hooking.faults)
        error = None
        try:
            self.meter.warm_up(self.job["source"])
            if self.observer:
                self.observer.run(self._script)
            else:
                self._script()
        except BaseException as raised:
            error = raised
        status = self._end(error)
        threading._shutdown()  # type: ignore[attr-defined]
        failed = bool(self._error or self.suite.failed)
        if "time" in self.job["measure"] and not failed:
            self.meter.time_again(lambda: self._execute(types.ModuleType("__main__")))
        self.hasty |= failed
        if self.hasty:
            for finalizer in warm.finalizers:
                finalizer.atexit = False
        atexit._run_exitfuncs()
        self._finish()
        return status
