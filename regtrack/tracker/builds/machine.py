"""This machine: its processor, compiler and GPUs, and how much of it this process may use."""

import math
import os
import platform
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from regtrack.tracker.builds import nvml
from regtrack.tracker.builds.runtime import machine_variables
from regtrack.tracker.model.machine import Hardware, Machine, TrialHost

_ISAS = ("amx_tile", "avx512_bf16", "avx512_vnni", "avx512f", "avx2", "sve2", "sve", "asimd")
_DEVICES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


def _read(path: Path | str) -> str:
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def hardware() -> Hardware:
    found = nvml.inventory()
    rocm = re.match(
        r"\d+\.\d+", _read(Path(os.environ.get("ROCM_PATH", "/opt/rocm"), ".info/version"))
    )
    return msgspec.structs.replace(
        found,
        rocm=rocm[0] if rocm and os.path.exists("/dev/kfd") else None,
        may_have_gpu=found.may_have_gpu or any(map(os.path.exists, _DEVICES)),
    )


def cxx() -> str:
    return os.environ.get("CXX") or next(filter(shutil.which, ("g++", "clang++")), "g++")


def _compiler() -> str:
    chosen = [f"{name}={os.environ[name]}" for name in ("CC", "CXX") if os.environ.get(name)]
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        command = [*shlex.split(cxx()), "--version"]
        done = subprocess.run(
            command, capture_output=True, errors="replace", stdin=subprocess.DEVNULL, timeout=20
        )
        chosen.append(done.stdout.partition("\n")[0])
    return " ".join(chosen)


def _cgroup_files(controller: str, *names: str) -> Iterator[list[str]]:
    """The words in these files, for our control group and each one around it."""
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = Path("/sys/fs/cgroup", controllers)
            for group in (own := Path(path.lstrip("/")), *own.parents):
                yield [word for name in names for word in _read(root / group / name).split()]


def memory() -> int:
    files = _cgroup_files("memory", "memory.max", "memory.limit_in_bytes")
    limits = [int(words[0]) for words in files if words and words[0].isdigit()]
    return min([psutil.virtual_memory().total, *limits])


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    files = _cgroup_files("cpu", "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    quotas = [int(w[0]) / int(w[1]) for w in files if len(w) == 2 and w[0].isdigit()]
    return max(1, math.ceil(min([allowed or 1, *quotas])))


def site() -> TrialHost:
    found = hardware()
    flags = set(_read("/proc/cpuinfo").split())
    machine = Machine(
        platform.machine(),
        next((isa for isa in _ISAS if isa in flags), ""),
        _compiler(),
        ", ".join(sorted({gpu.name for gpu in found.gpus})),
        found.driver or found.rocm or "",
    )
    return TrialHost(machine, found, machine_variables(), memory())
