"""Start one attempt at a trial, in a folder of its own, and wait for it."""

import json
import os
import random
import re
import shutil
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from regtrack.support.scratch import kept_folder, scratch
from regtrack.tracker.execution.local.parents import WarmParent
from regtrack.tracker.execution.local.reports import RankReport, read_reports
from regtrack.tracker.execution.local.spawning import declared_variables, own_folders, start_worker
from regtrack.tracker.execution.local.supervisor import Watched, ask_who_speaks, watch
from regtrack.tracker.execution.local.views import View
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.request import TrialSpec, Variant
from regtrack.tracker.model.script import can_fail
from regtrack.worker.process.lease import within
from regtrack.worker.process.patching import VARIABLE
from regtrack.worker.protocol import Job, Retry, ViewPlan

_CACHES = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "TRITON_HOME": "triton-home",
    "TORCH_EXTENSIONS_DIR": "extensions",
    "CUDA_CACHE_PATH": "cuda",
    "XDG_CACHE_HOME": "cache",
}
_LONGEST_TMP = 70  # a Unix socket's path, which multiprocessing makes there, holds 107 bytes


def fix_variables(variant: Variant, *, verbose: bool = False) -> dict[str, str]:
    """Makes every Python that has the hook on its path apply the fixes when it imports torch."""
    files = {fix.name: fix.path for fix in variant.fixes}
    return {VARIABLE: json.dumps({"files": files, "verbose": verbose})} if files else {}


def _rank_variables(ranks: int | None) -> dict[str, str]:
    if not ranks:
        return {}
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    loopback = next((name for _, name in socket.if_nameindex() if name.startswith("lo")), "lo")
    sizes = {"WORLD_SIZE": str(ranks), "LOCAL_WORLD_SIZE": str(ranks), "GROUP_RANK": "0"}
    return sizes | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
        "GLOO_SOCKET_IFNAME": loopback,
    }


def _gpu_variables(spec: TrialSpec, given: Mapping[str, str]) -> dict[str, str]:
    """A header or --env may choose among the GPUs of the lease, and cannot go beyond it."""
    name = "CUDA_VISIBLE_DEVICES"
    chosen = declared_variables(spec).get(name)
    leased = given.get(name)
    if leased and chosen is not None:
        return {**given, name: within(leased.split(","), chosen)}
    return {**given}


@contextmanager
def _temporary(folder: Path, sandboxed: bool) -> Iterator[str]:
    path = folder / "tmp"
    if len(os.fsencode(path)) <= _LONGEST_TMP:
        yield str(path)
    elif sandboxed:
        yield "/tmp"
    else:
        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(path, f"{short}/t")
            yield f"{short}/t"


@dataclass(frozen=True)
class Manner:
    """How one attempt at a trial is made."""

    view: View
    gpus: Mapping[str, str]  # the variables that give it its GPUs, or hide them
    parent: WarmParent | None = None
    speedups: bool = True
    retry: Retry | None = None


def _job(
    spec: TrialSpec, manner: Manner, plan: ViewPlan, folder: Path, env: dict[str, str], seed: int
) -> Job:
    request = spec.request
    repro = spec.request.repro
    pattern = repro.signature.message if repro.signature else ""
    leased = manner.gpus.get("CUDA_VISIBLE_DEVICES", "")
    return Job(
        folder=str(folder),
        view=plan,
        granted=plan["granted"],
        prefix="",
        tidy=bool(manner.parent) and spec.containment == "sandbox",
        path=str(repro.path),
        source=repro.source,
        test=repro.test,
        args=[*request.arguments],
        ranks=repro.header.ranks,
        env={name: value for name, value in env.items() if name != "PYTHONPATH"},
        device=Device(spec.device).seen_as,
        gpus=leased.split(",") if leased else [],
        plain=request.plain,
        experiment=spec.experiment,
        speedups=manner.speedups,
        seed=seed,
        started=time.time(),
        timeout=spec.timeout,
        installed=[spec.build.folder, str(Path(spec.build.facts.file).parent), env["TMPDIR"]],
        watch=spec.containment == "watch",
        fixes={fix.name: fix.path for fix in request.variant.fixes},
        strict_fixes=request.variant.named,
        oracles=[*request.oracles],
        retry=manner.retry,
        checks="eager" in request.oracles and can_fail(repro.tree),
        needles=sorted(re.findall(r"(?<!\\)[\w ']{6,}", pattern), key=len)[-2:],
        measure=request.measured,
        instruments=msgspec.to_builtins(request.instruments),
    )


def _keep_work(folder: Path, plan: ViewPlan) -> None:
    """Put what the script wrote in its own folder where a person looks for it."""
    changed = f"{plan['changes']}/files" if plan["way"] == "overlay" else plan["root"]
    work = changed + plan["folder"]
    if os.path.realpath(work) == work and not os.path.lexists(folder / "work"):
        with suppress(OSError):
            shutil.move(work, folder / "work")


def _keep_log(folder: Path, log: str) -> None:
    """The script may have put anything there. Creating afresh follows no link."""
    with suppress(OSError):
        (folder / "log.txt").unlink()
    with suppress(OSError), (folder / "log.txt").open("x", encoding="utf-8") as file:
        file.write(log)


@dataclass(frozen=True)
class Attempt:
    """What came back from one."""

    watched: Watched
    reports: list[RankReport]
    seed: int
    kept: str = ""


def attempt(home: Path, spec: TrialSpec, manner: Manner, stop: threading.Event) -> Attempt:
    parent = manner.parent
    request = spec.request
    sandboxed = spec.containment == "sandbox"
    drawn = random.SystemRandom().randrange(2**31)
    asked = request.instruments.seed if request.instruments else None
    seed = drawn if asked is None else asked
    with ExitStack() as stack:
        # Other trials can write to a sandboxed parent's folder, so only the keeper goes there.
        if parent and sandboxed:
            folder = parent.folder / f"{drawn:x}"
        else:
            folder = kept_folder(home) if request.keep else stack.enter_context(scratch(home))
            (folder / "tmp").mkdir()
        env = {name: str(folder / part) for name, part in _CACHES.items()}
        env["TMPDIR"] = stack.enter_context(_temporary(folder, sandboxed))
        env |= (
            _rank_variables(request.repro.header.ranks)
            | declared_variables(spec)
            | _gpu_variables(spec, manner.gpus)
        )
        env["REGTRACK_DEVICE"] = Device(spec.device).seen_as
        plan = stack.enter_context(manner.view.for_trial(folder, own_folders(home, spec)))
        # The worker applies its own fixes, and reports them. The variable is for its children.
        job = _job(spec, manner, plan, folder, env | fix_variables(request.variant), seed)
        ours, theirs = socket.socketpair()
        stack.enter_context(ours)
        ask_who_speaks(ours)
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        pid = None
        try:
            if parent:
                patterns = spec.patterns and not manner.retry  # that changes a setting
                parent.fork(theirs, writer, stop, patterns=patterns)
            else:
                process = start_worker(home, spec, "cold", folder, env, theirs, writer)
                stack.callback(process.wait)
                stack.callback(process.kill)
                pid = process.pid
        finally:
            theirs.close()
            os.close(writer)
        with suppress(OSError):
            ours.settimeout(spec.timeout)
            ours.sendall(json.dumps(job).encode() + b"\n")
        watched = watch(ours, reader, pid, spec.timeout, spec.memory, stop)
        # From here on, a file goes by its real path and not by its place in the view.
        watched.log.drop(plan["root"])
        root = json.dumps(plan["root"], ensure_ascii=False)[1:-1]
        texts = [text.replace(root, "") for text in watched.reports]
        if request.keep:
            _keep_work(folder, plan)
            _keep_log(folder, watched.log.text())
    reports = read_reports(texts, request.repro.header.ranks or 1)
    return Attempt(watched, reports, seed, str(folder) if request.keep else "")
