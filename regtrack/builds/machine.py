"""The GPUs of this machine, and the wheel channels that its driver can run."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

_KNOWN_CUDA = (134, 132, 130, 129, 128, 126, 124, 121, 118)
_BUSY_MEMORY, _BUSY_PERCENT = 0.1, 20


@dataclass(frozen=True)
class Gpu:
    index: str
    uuid: str
    name: str
    busy: bool


def _nvidia_smi(*arguments: str) -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    try:
        done = subprocess.run(
            ["nvidia-smi", *arguments], capture_output=True, text=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout if done.returncode == 0 else ""


def gpus() -> list[Gpu]:
    query = "--query-gpu=index,uuid,memory.used,memory.total,utilization.gpu,name"
    found = []
    for line in _nvidia_smi(query, "--format=csv,noheader,nounits").splitlines():
        fields = [field.strip() for field in line.split(",", 5)]
        if len(fields) == 6:
            used, total, percent = (int(field) if field.isdigit() else 0 for field in fields[2:5])
            busy = used > total * _BUSY_MEMORY or percent > _BUSY_PERCENT
            found.append(Gpu(fields[0], fields[1], fields[5], busy))
    return found


def driver_cuda() -> int | None:
    """The newest CUDA that the driver supports, as in a channel's name: 13.0 is 130."""
    found = re.search(r"CUDA (?:UMD )?Version\s*:\s*(\d+)\.(\d)", _nvidia_smi())
    return int(found[1] + found[2]) if found else None


def rocm_version() -> str | None:
    path = Path(os.environ.get("ROCM_PATH", "/opt/rocm")) / ".info" / "version"
    found = re.match(r"\d+\.\d+", path.read_text()) if path.is_file() else None
    return found[0] if found and Path("/dev/kfd").exists() else None


def may_have_gpu() -> bool:
    devices = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")
    return any(map(os.path.exists, devices)) or bool(gpus())


def channels(override: str | None) -> list[str]:
    """Channels that this machine can use, best first."""
    if override:
        return [override]
    if driver := driver_cuda():
        # Channels newer than this list are found by counting down from the driver.
        numbers = [*range(driver, _KNOWN_CUDA[0], -1), *(n for n in _KNOWN_CUDA if n <= driver)]
        return [f"cu{number}" for number in numbers] or ["cpu"]
    if rocm := rocm_version():
        major, last = rocm.split(".")
        return [f"rocm{major}.{number}" for number in range(int(last), -1, -1)]
    return ["cpu"]
