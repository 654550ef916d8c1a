"""Run one script in this process, and report what happened."""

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
import re
import sys
import tempfile
import threading
import time
import traceback
import types
from typing import Any

from . import chain, facts, marking, patching, patterns, shadows
from .compiling import Call, Interceptor
from .hooks import when_imported
from .measuring import Meter
from .report import Report
from .suites import Suite
from .warm import finalizers
from .watching import Watch, tell_gpu

leave = os._exit  # the real one
_WANTS_GPU = re.compile(
    r"(?i)\b(needs?|requires?|no|without)\b.{0,30}\b(cuda|gpus?)\b"
    r"|\b(cuda|gpus?)\b.{0,30}\b(required|needed|(not |un)available|not found|only)"
)


def _enter(job: dict[str, Any], rank: int) -> None:
    """Look like a fresh `python FILE` in the trial's own folder."""
    job["path"] = job["prefix"] + job["path"]
    job["cwd"] = os.path.dirname(job["path"])
    os.chdir(job["cwd"])
    os.environ.update(job["env"])
    if job["ranks"]:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    tempfile.tempdir = None
    sys.argv = [job["path"], *job["args"]]
    job["installed"] = [*job["installed"], *filter(None, sys.path)]
    sys.path.insert(0, os.path.dirname(job["path"]))
    # A warm parent worked these out from its own folder.
    dynamo: Any = sys.modules.get("torch._dynamo.config")
    if hasattr(dynamo, "debug_dir_root"):
        dynamo.debug_dir_root = os.path.join(job["cwd"], "torch_compile_debug")
    for name in ("runtime.runtime_utils", "runtime.cache_dir_utils", "utils"):
        cache_dir = getattr(sys.modules.get("torch._inductor." + name), "cache_dir", None)
        getattr(cache_dir, "cache_clear", lambda: None)()


def _tree(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _collect_again(torch: Any) -> None:
    gc.freeze()
    gc.enable()


def _compiled_anything() -> bool:
    counters = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})
    return any(counters.values())


class Trial:
    def __init__(self, job: dict[str, Any], rank: int) -> None:
        self.job, self.rank, self.source = job, rank, job["source"]
        self.report = Report(os.path.join(job["folder"], f"report-{rank}.jsonl"))
        self.suite, self.meter = Suite(), Meter(job["measure"])
        self.interceptor: Interceptor | None = None
        self.oracle: Any = None
        self.observer: Any = None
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
        override, timed = (job["instruments"] or {}).get("override"), "time" in job["measure"]
        if "eager" in job["oracles"] and hasattr(torch, "autograd"):
            from .eager import EagerOracle

            watch = self.watch
            self.oracle = EagerOracle(torch, job, watch.reads.is_users, self.report, watch.asides)
        if override is not None or timed or self.oracle:
            self.interceptor = Interceptor(torch, override or {})
            self.interceptor.around = self._around if timed or self.oracle else None
            self.interceptor.install()

    def _around(self, call: Call) -> Any:
        if "time" in self.job["measure"]:
            self.meter.remember(call)
        return self.oracle.around(call) if self.oracle else call.compiled(*call.args, **call.kwargs)

    def _execute(self, main: types.ModuleType) -> None:
        path = main.__file__ = self.job["path"]
        vars(main)["__builtins__"] = builtins
        sys.modules["__main__"] = main
        exec(marking.compile_marked(self.source, path, "caught" in self.job["oracles"]), vars(main))

    def _script(self) -> None:
        # The stored source runs, not the file, which may have been edited since it was read.
        path, source = self.job["path"], self.source
        if self.job["test"]:
            return self.suite.run_pytest(path, self.job["test"])
        lines = [line + "\n" for line in source.split("\n")]
        linecache.cache[path] = (len(source), None, lines, path)
        self._execute(main := types.ModuleType("__main__"))
        self.suite.run_uncalled(source, vars(main))

    def _ending(self, error: BaseException | None) -> dict[str, Any]:
        suite, clean = self.suite, error is None
        if isinstance(error, SystemExit):
            clean = error.code in (None, 0) or (suite.started and isinstance(error.code, int))
        if clean and suite.errors:
            error, clean = suite.errors.pop(0), False
        elif not clean and error:
            with contextlib.suppress(Exception):
                traceback.print_exception(
                    type(error), error, error.__traceback__, file=sys.__stderr__
                )
        for other in suite.errors:
            self.watch.asides.add("test", chain.describe(other), True)
        links = chain.describe(error) if error and not clean else []
        idle = not _compiled_anything()
        if marking.state.gave_up and (idle or error) and not suite.passed:
            line = marking.state.gave_up[-1]
            if clean or any(0 <= at - line < 6 for _, at, _ in links[0]["frames"][-2:]):
                return {"skip": f"the script gave up at line {line} for want of a GPU"}
        if not links:
            if not suite.passed and (suite.started or (suite.skips and idle)):
                why = f" ({suite.skips[0]})" if suite.skips else ""
                return {"skip": f"no test ran to a pass or a failure{why}"}
            return {}
        first, self._error = links[0], error
        if {"SkipTest", "Skipped"} & {first["type"], *first["bases"]}:
            return {"skip": first["message"] or "the script skipped itself"}
        own = re.match(r"(sys\.)?exit|raise|assert", first["line"]) and self.watch.reads.is_users(
            first["frames"][-1][0]
        )
        wants = marking.asks_for_gpu(first["line"]) or (
            idle and _WANTS_GPU.search(first["message"][:300])
        )
        if own and wants and os.environ.get("REGTRACK_DEVICE") != "cuda":
            return {"skip": f"the script needs a GPU: {first['message'] or first['line']}"}
        if isinstance(error, ModuleNotFoundError) and error.name:  # it may be put there yet
            stem = os.path.join(os.path.dirname(self.job["path"]), error.name.replace(".", "/"))
            for name in (f"{stem}.py", f"{stem}/__init__.py"):
                self.watch.reads.note(name)
        return {"chain": links, "natural": any(error is each for each in self.watch.asides.natural)}

    def _end(self, error: BaseException | None) -> int:
        ending = self._ending(error)
        self._ended = True
        if self.report.in_child:  # a fork of the script's
            self.watch.asides.uncaught("child", error)
        self.report.add(ended=time.time(), notes=self.suite.notes, **ending)
        tell_gpu(self.report)
        return 1 if "chain" in ending else 0

    def _finish(self) -> None:
        self.report.add(measurements=self.meter.read())
        if self.observer and self.rank == 0:
            self.report.add(observed=self.observer.read(self.interceptor, self.meter.profile))
        if self.oracle and self.interceptor and not self._error:
            for make in list(self.interceptor.uncalled.values()):
                self.oracle.example(make)
            self.oracle.finish(self.job["checks"])
        elif "eager" in self.job["oracles"] and not self._error and not self.job["checks"]:
            self.report.add(unjudged="the eager oracle cannot judge it: nothing was compiled")
        self.watch.asides.caught(marking.state.caught, self._error)
        self.watch.asides.finish()
        self.report.add(finished=True)

    def _on_exit(self, status: int) -> None:
        """The script leaves at once, through os._exit."""
        if not self._ended and status == 0:
            self._end(None)
        self._finish()

    def _prepare(self, warm: bool) -> str:
        """Returns why a fork will not do, if it will not."""
        job, tree = self.job, _tree(self.source)
        beside = shadows.shadowed(os.path.dirname(job["path"]))
        if warm and beside:
            return f"a file beside it is named like the module {min(beside)}"
        if warm and (module := shadows.used_without_import(tree)):
            return f"it uses {module} without importing it"
        _enter(job, self.rank)
        faulthandler.enable()
        chain.needles[:] = job["needles"]
        self.watch = Watch(job, self.report)
        seed = job["seed"] + self.rank
        random.seed(seed)
        if job["instruments"] is not None:
            from .observing import Observer

            self.observer = Observer(job)
        self.suite.watch()
        self.watch.start(self.source, self._on_exit)
        shadows.forget(beside)
        when_imported("numpy.random", lambda module: module.seed(seed))
        when_imported("torch", lambda torch: self._on_torch(torch, seed))
        if "torch" not in sys.modules:
            if self.hasty:  # as in a warm parent
                gc.disable()
                when_imported("torch", _collect_again)
            self.report.add(would_load=getattr(importlib.util.find_spec("torch"), "origin", None))
        return ""

    def run(self, warm: bool) -> int:
        """Returns the exit code."""
        if reason := self._prepare(warm):
            self._run_cold(reason)
        patterns.misfit.append(lambda: self._run_cold("Inductor's patterns were not for it"))
        self.report.add(started=True)
        error = None
        try:
            self.meter.warm_up(self.source)
            self.observer.run(self._script) if self.observer else self._script()
        except BaseException as raised:
            error = raised
        code = self._end(error)
        threading._shutdown()  # type: ignore[attr-defined]
        if "time" in self.job["measure"] and not code:
            self.meter.time_again(lambda: self._execute(types.ModuleType("__main__")))
        self.hasty |= bool(code)
        for finalizer in finalizers if self.hasty else ():
            finalizer.atexit = False
        atexit._run_exitfuncs()
        self._finish()
        return code
