"""Start one attempt at a trial, in a folder of its own, and wait for it."""

import json
import os
import random
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from regtrack.builds.runtime import build_environment, runtime_folder
from regtrack.execution.local import sandbox
from regtrack.execution.local.endings import Report, read_reports
from regtrack.execution.local.parents import WarmParent, worker_command
from regtrack.execution.local.supervisor import Watched, watch
from regtrack.model.build import Build
from regtrack.model.trial import Request, Variant
from regtrack.worker.patching import VARIABLE

_CACHES = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "TRITON_HOME": "triton-home",
    "TORCH_EXTENSIONS_DIR": "extensions",
    "CUDA_CACHE_PATH": "cuda",
    "XDG_CACHE_HOME": "cache",
}
_LONGEST_TMP = 70  # a Unix socket's path, which multiprocessing makes there, holds 107 bytes


@dataclass(frozen=True)
class Launch:
    home: Path
    build: Build
    request: Request
    device: str
    timeout: float
    memory: int
    gpus: Mapping[str, str]  # variables that choose or hide GPUs
    layer: Path | None
    sandboxed: bool
    seed: int = field(default_factory=lambda: random.SystemRandom().randrange(2**31))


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


@contextmanager
def _temporary(folder: Path, sandboxed: bool) -> Iterator[str]:
    path = folder / "tmp"
    path.mkdir()
    if len(os.fsencode(path)) <= _LONGEST_TMP:
        yield str(path)
    elif sandboxed:
        yield "/tmp"
    else:
        with tempfile.TemporaryDirectory(dir="/tmp") as short:
            os.symlink(path, f"{short}/t")
            yield f"{short}/t"


def _write_job(launch: Launch, folder: Path, env: dict[str, str]) -> Path:
    request, repro = launch.request, launch.request.repro
    job = {
        "folder": str(folder),
        "cwd": str(folder / "work"),
        "path": str(repro.path),
        "source": repro.source,
        "test": repro.test,
        "ranks": repro.header.ranks,
        "env": env,
        "seed": launch.seed,
        "fixes": {fix.name: fix.path for fix in request.variant.fixes},
        "strict_fixes": request.variant.named,
        "observe": request.observe,
    }
    (folder / "work").mkdir()
    (folder / "job.json").write_text(json.dumps(job))
    return folder / "job.json"


def _readable(launch: Launch, env: dict[str, str]) -> list[str | Path]:
    build, request = launch.build, launch.request
    tools = (
        env.get(name, "") for name in ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "ROCM_PATH")
    )
    return [
        *sandbox.python_folders(build.interpreter),
        *(path for paths in tools for path in paths.split(os.pathsep) if os.path.isabs(path)),
        *(fix.path for fix in request.variant.fixes if fix.path),
        *request.repro.neighbours,
        request.repro.path,
        runtime_folder(launch.home),
        build.folder,
        Path(build.facts.file).parent,
    ]


def _start_cold(
    launch: Launch, job: Path, own: dict[str, str], line: socket.socket, output: int
) -> subprocess.Popen[bytes]:
    home, build = launch.home, launch.build
    hook = [runtime_folder(home) / "hook"] if launch.request.variant.fixes else []
    env = build_environment(home, build, [launch.layer or "", *hook])
    # A declared PYTHONPATH goes after ours. The worker applies its own fixes, and reports them.
    paths = os.pathsep.join(filter(None, [env["PYTHONPATH"], own.get("PYTHONPATH")]))
    env |= {name: value for name, value in own.items() if name != VARIABLE} | {"PYTHONPATH": paths}
    command = [*worker_command(home, build, "cold", line), str(job)]
    if launch.sandboxed:
        command = sandbox.command(_readable(launch, env), job.parent) + command
    return subprocess.Popen(
        command,
        env=env,
        cwd=job.parent,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=[line.fileno()],
        start_new_session=True,
    )


@dataclass(frozen=True)
class Attempt:
    watched: Watched
    reports: list[Report]
    observed: object = None
    kept: str = ""


def attempt(launch: Launch, parent: WarmParent | None, stop: threading.Event) -> Attempt:
    request = launch.request
    place = launch.home / ("kept" if request.keep else "work")
    place.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(dir=place, prefix=f"{os.getpid()}-"))
    with ExitStack() as stack:
        if not request.keep:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        env = {name: str(folder / part) for name, part in _CACHES.items()}
        env["TMPDIR"] = stack.enter_context(_temporary(folder, launch.sandboxed))
        env |= _rank_variables(request.repro.header.ranks) | fix_variables(request.variant)
        env |= {**launch.gpus, **request.repro.header.env, **request.variant.env}
        env["REGTRACK_DEVICE"] = launch.device
        job = _write_job(launch, folder, {k: v for k, v in env.items() if k != "PYTHONPATH"})
        ours, theirs = socket.socketpair()
        stack.enter_context(ours)
        reader, writer = os.pipe()
        stack.callback(os.close, reader)
        pid = None
        try:
            if parent:
                parent.fork(job, theirs, writer, stop)
            else:
                process = _start_cold(launch, job, env, theirs, writer)
                stack.callback(process.wait)
                stack.callback(process.kill)
                pid = process.pid
        finally:
            theirs.close()
            os.close(writer)
        watched = watch(ours, reader, pid, launch.timeout, launch.memory, stop)
        path = folder / "observed.json"
        observed = json.loads(path.read_text()) if request.observe and path.is_file() else None
        if request.keep:
            (folder / "log.txt").write_text(watched.log.text())
        reports = read_reports(folder, request.repro.header.ranks or 1)
        return Attempt(watched, reports, observed, str(folder) if request.keep else "")
