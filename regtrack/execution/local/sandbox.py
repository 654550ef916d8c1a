"""Containing a trial with bubblewrap. docs/import.md says what is and is not contained."""

import glob
import os
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

INSTALL = (
    "To get the sandbox, install bubblewrap: `sudo apt install bubblewrap`,"
    " `sudo dnf install bubblewrap` or `conda install -c conda-forge bubblewrap`."
)
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store"
_GPU_DEVICES = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg")
_ISOLATION = "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev"


def _hides_home(path: str) -> bool:
    return not Path.home().resolve().is_relative_to(Path(path).resolve())


def command(
    readable: Iterable[str | Path],
    writable: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """The prefix of a command that sees the system, `readable`, and nothing else of the disk.

    `env` is set inside. Start it with none, or a header could choose what bubblewrap itself loads.
    """
    words = [shutil.which("bwrap") or "bwrap", *_ISOLATION.split(), "--tmpfs", "/tmp"]
    for name, value in (env or {}).items():
        words += ["--setenv", name, value]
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


def _installation(program: str) -> Iterable[str]:
    """A compiler, with the folders beside its bin/ that hold its parts."""
    if found := shutil.which(program):
        for path in {Path(found).absolute(), Path(found).resolve()}:
            yield str(path)
            if path.parent.name == "bin" and _hides_home(str(prefix := path.parents[1])):
                for pattern in ("bin", "lib*", "include", "*-linux-*"):
                    yield from map(str, prefix.glob(pattern))


def tool_folders() -> list[str]:
    """What the user's own variables name. A header's variables make nothing readable."""
    names = ("LD_LIBRARY_PATH", "CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "TRITON_LIBCUDA_PATH")
    paths = [p for name in names for p in os.environ.get(name, "").split(os.pathsep)]
    for name, usual in (("CC", "gcc"), ("CXX", "g++"), ("TRITON_PTXAS_PATH", "")):
        with suppress(ValueError):
            for word in shlex.split(os.environ.get(name, usual)):
                paths += _installation(word)
    models = os.environ.get("HF_HOME")  # its token lies beside these
    paths += [os.environ.get("HF_HUB_CACHE", ""), f"{models}/hub" if models else ""]
    return [path for path in paths if os.path.isabs(path)]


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
