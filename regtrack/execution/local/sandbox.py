"""Containing a trial with bubblewrap. docs/import.md says what is and is not contained."""

import glob
import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store"
_GPU_DEVICES = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg")
_ISOLATION = "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev"


def _hides_home(path: str) -> bool:
    return not Path.home().resolve().is_relative_to(Path(path).resolve())


def command(readable: Iterable[str | Path], writable: Path | None = None) -> list[str]:
    """The prefix of a command that sees the system, `readable`, and nothing else of the disk."""
    words = ["bwrap", *_ISOLATION.split(), "--tmpfs", "/tmp"]
    for path in filter(os.path.exists, _SYSTEM.split()):
        words += ["--ro-bind", path, path]
    if Path.home().is_dir() and Path.home() != Path("/"):
        words += ["--tmpfs", str(Path.home())]  # it may lie under one of those
    for path in sorted({os.path.abspath(p) for p in readable if p and os.path.exists(p)}):
        if _hides_home(path) and not path.startswith(
            ("/usr/", "/bin/", "/lib/", "/lib64/", "/sbin/")
        ):
            words += ["--ro-bind", path, path]
    for device in (path for pattern in _GPU_DEVICES for path in glob.glob(pattern)):
        words += ["--dev-bind", device, device]
    if writable:
        words += ["--bind", str(writable), str(writable)]
    return [*words, "--remount-ro", "/", "--"]


@cache
def unavailable() -> str:
    """Why there is no sandbox on this machine, or an empty string."""
    if not shutil.which("bwrap"):
        return "bubblewrap (bwrap) is not installed"
    done = subprocess.run(
        [*command(()), "true"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    return f"bubblewrap does not work here ({done.stderr.strip()})" if done.returncode else ""


@cache
def python_folders(interpreter: str) -> list[str]:
    """Everything that an interpreter needs in order to start and to import its packages."""
    code = "import sys; print(sys.prefix, sys.base_prefix, *sys.path[1:], sep='\\n')"
    env = {"HOME": str(Path.home()), "PYTHONDONTWRITEBYTECODE": "1"}
    folders = subprocess.run(
        [interpreter, "-c", code], capture_output=True, text=True, env=env
    ).stdout.splitlines()
    link = Path(interpreter)
    while link.is_symlink():
        link = link.parent / link.readlink()
        folders += [] if any(link.is_relative_to(folder) for folder in folders) else [str(link)]
    return folders
