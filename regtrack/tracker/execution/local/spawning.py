"""Start the worker in a build, inside the sandbox or not."""

import os
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from regtrack.tracker.builds.runtime import build_environment, network_variables, runtime_folder
from regtrack.tracker.execution.local import sandbox
from regtrack.tracker.model.build import Build
from regtrack.tracker.model.devices import Device
from regtrack.tracker.model.request import TrialSpec
from regtrack.worker.simulation import card

_LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo"}  # the sandbox has no other


def shared_folder(build: Build) -> Path:
    (folder := Path(build.folder) / "shared").mkdir(parents=True, exist_ok=True)
    return folder


def declared_variables(spec: TrialSpec) -> dict[str, str]:
    """The header's and those of --env, after any that the request itself implies."""
    request = spec.request
    implied = {}
    # Inductor compiles Triton kernels in other processes, where a change to torch would be missing.
    if spec.device != "cpu" and (request.variant.fixes or request.instruments):
        implied["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    declared = implied | request.repro.header.env | request.variant.env
    if spec.device == Device.CUDA_SIM:
        declared[card.VARIABLE] = request.variant.gpu_arch or card.DEFAULT
        declared["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # its workers would find no card
    return declared


def own_folders(home: Path, spec: TrialSpec) -> list[str]:
    """The folders of regtrack's in which a trial outside the sandbox leaves bytecode and caches."""
    folders = (spec.build.folder, spec.build.overlay, spec.layer, str(runtime_folder(home)))
    return [folder for folder in folders if folder and os.path.isdir(folder)]


def _readable(home: Path, spec: TrialSpec) -> list[str | Path]:
    build = spec.build
    request = spec.request
    return [
        *sandbox.python_folders(build.interpreter),
        *sandbox.tool_folders(),
        *(fix.path for fix in request.variant.fixes if fix.path),
        request.repro.path,
        runtime_folder(home),
        build.folder,
        Path(build.facts.file).parent,
    ]


def start_worker(
    home: Path,
    spec: TrialSpec,
    mode: str,
    folder: Path,
    own: Mapping[str, str],
    line: socket.socket,
    output: int,
) -> subprocess.Popen[bytes]:
    """In the sandbox it can write only to `folder`, and to what the user has granted."""
    build = spec.build
    runtime = runtime_folder(home)
    env = build_environment(home, build, [spec.layer, runtime / "hook" if mode == "cold" else ""])
    # A declared PYTHONPATH goes after ours.
    paths = os.pathsep.join(filter(None, [env["PYTHONPATH"], own.get("PYTHONPATH")]))
    words = [build.interpreter, str(runtime / "launch.py"), mode, str(line.fileno())]
    words.append(str(shared_folder(build)))
    if spec.containment == "sandbox":
        env |= {**own, **_LOOPBACK, "PYTHONPATH": paths}
        env |= {"HF_HUB_OFFLINE": "1"}
        contain = sandbox.command(
            _readable(home, spec), spec.readable, [*spec.granted, folder], env
        )
        words = [*contain, *words, f"{folder}/shared"]
        env = {}
    else:
        env |= {**network_variables(), **own, "PYTHONPATH": paths}
    if spec.read_only:  # a warm parent's trials have their folders beside its own
        writable = [*spec.granted, str(folder.parent), *own_folders(home, spec)]
        words = [*sandbox.read_only(writable), *words]
    return subprocess.Popen(
        words,
        env=env,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        pass_fds=[line.fileno()],
        start_new_session=True,
    )
