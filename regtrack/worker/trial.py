"""Run one script in this process, and report what happened as lines of JSON."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib.util
import json
import linecache
import os
import random
import sys
import tempfile
import time
import traceback
import types
from typing import Any

from . import chain, facts, patching
from .hooks import when_imported


class Report:
    """Each event is written at once, so that a crash loses none."""

    def __init__(self, path: str) -> None:
        self._path, self._pid = path, os.getpid()

    def add(self, **event: Any) -> None:
        if os.getpid() == self._pid:  # not a process that the script forked
            with open(self._path, "a") as file:
                file.write(json.dumps(event) + "\n")


def _enter(job: dict[str, Any], rank: int) -> None:
    """Look like a fresh `python FILE` in the trial's own folder."""
    os.chdir(job["cwd"])
    os.environ.update(job["env"])
    if job["ranks"]:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    tempfile.tempdir = None
    sys.argv = [job["path"]]
    sys.path.insert(0, os.path.dirname(job["path"]))
    # A warm parent worked these out from its own folder.
    dynamo: Any = sys.modules.get("torch._dynamo.config")
    if hasattr(dynamo, "debug_dir_root"):
        dynamo.debug_dir_root = os.path.join(job["cwd"], "torch_compile_debug")
    for name in ("runtime.runtime_utils", "runtime.cache_dir_utils", "utils"):
        cache_dir = getattr(sys.modules.get("torch._inductor." + name), "cache_dir", None)
        getattr(cache_dir, "cache_clear", lambda: None)()


def _on_torch(torch: Any, job: dict[str, Any], seed: int, report: Report) -> None:
    report.add(torch=facts.loaded(torch))
    if hasattr(torch, "manual_seed"):
        torch.manual_seed(seed)
    lazy_call = getattr(getattr(torch, "cuda", None), "_lazy_call", None)
    if lazy_call:
        lazy_call(lambda: report.add(device="cuda"))
    if job["fixes"]:
        results = patching.apply_fixes(job["fixes"])
        report.add(fixes=results)
        if job["strict_fixes"] and any(result["status"] == "incompatible" for result in results):
            os._exit(0)


def _used_gpu() -> str | None:
    """The GPU's name if memory was ever taken on one. Dynamo initialises CUDA even for CPU work."""
    cuda: Any = getattr(sys.modules.get("torch"), "cuda", None)
    if hasattr(cuda, "is_initialized") and cuda.is_initialized():
        for index in range(cuda.device_count()):
            stats = cuda.memory_stats(index)
            if stats.get("allocation.all.allocated") or stats.get("allocated_bytes.all.peak"):
                return str(cuda.get_device_name(index))
    return None


def _run_script(job: dict[str, Any]) -> dict[str, Any]:
    # The stored source runs, not the file, which may have been edited since it was read.
    path, source = job["path"], job["source"]
    module = types.ModuleType("__main__")
    module.__file__ = path
    sys.modules["_regtrack_main"], sys.modules["__main__"] = sys.modules["__main__"], module
    linecache.cache[path] = (len(source), None, [line + "\n" for line in source.split("\n")], path)
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (None, 0):
            return {}
        links = chain.describe(error)
        if "SkipTest" in (links[0]["type"], *links[0]["bases"]):
            return {"skip": links[0]["message"] or "the script skipped itself"}
        with contextlib.suppress(Exception):
            inside = error.__traceback__ and error.__traceback__.tb_next
            traceback.print_exception(type(error), error, inside, file=sys.__stderr__)
        return {"chain": links}
    return {}


def _run_repro(job: dict[str, Any]) -> dict[str, Any]:
    if not job["test"]:
        return _run_script(job)
    from .pytest_node import run_test

    return run_test(job["path"], job["test"])


def run(job: dict[str, Any], rank: int) -> int:
    """Returns the exit code."""
    report = Report(os.path.join(job["folder"], f"report-{rank}.jsonl"))
    _enter(job, rank)
    faulthandler.enable()
    seed = job["seed"] + rank
    random.seed(seed)
    when_imported("numpy.random", lambda module: module.seed(seed))
    when_imported("torch", lambda torch: _on_torch(torch, job, seed, report))
    if "torch" not in sys.modules:
        report.add(would_load=getattr(importlib.util.find_spec("torch"), "origin", None))
    report.add(started=True)
    if job["observe"]:
        from .observing import observe

        ending = observe(job, rank, lambda: _run_repro(job))
    else:
        ending = _run_repro(job)
    report.add(ended=time.time(), **ending)
    with contextlib.suppress(Exception):  # a broken CUDA context must not hide the ending
        gpu = _used_gpu()
        report.add(device="cuda" if gpu else "cpu", gpu=gpu)
    return 1 if "chain" in ending else 0
