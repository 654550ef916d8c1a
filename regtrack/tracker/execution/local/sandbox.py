"""Containing a trial with bubblewrap. docs/import.md says what is and is not contained."""

import glob
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from regtrack.support.errors import ToolError
from regtrack.support.text import one_line
from regtrack.tracker.builds.runtime import machine_variables

_INSTALL = (
    "To get the sandbox, install bubblewrap: `sudo apt install bubblewrap`,"
    " `sudo dnf install bubblewrap` or `conda install -c conda-forge bubblewrap`."
)
_APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_PROFILE = "profile bwrap {} flags=(unconfined) {{ userns, }}"
_SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /sys /nix/store"
_ALWAYS_THERE = ("/usr/", "/bin/", "/lib/", "/lib64/", "/sbin/")
_LIBRARY = re.compile(r"\.(so(\.\d+)*|a|o|bc)$")
_GPU_DEVICES = ("/dev/nvidia*", "/dev/dri", "/dev/kfd", "/dev/dxg")
_ISOLATION = "--unshare-all --die-with-parent --new-session --cap-drop ALL --proc /proc --dev /dev"


def _hides_home(path: str) -> bool:
    return not Path.home().resolve().is_relative_to(Path(path).resolve())


def _entries(folder: str) -> list[str]:
    with suppress(OSError):
        return [os.path.join(folder, name) for name in os.listdir(folder)]
    return []


def _is_tool(path: str) -> bool:
    """Whether a file is a library or a program."""
    if not os.path.isfile(path):
        return False
    if _LIBRARY.search(path):
        return True
    with suppress(OSError), open(path, "rb") as file:
        return os.access(path, os.X_OK) and file.read(4).startswith((b"\x7fELF", b"#!"))
    return False


def _tools_in(folder: str) -> list[str]:
    """The libraries and programs of a folder, which may also be somebody's project."""
    if f"{folder}/".startswith(_ALWAYS_THERE):
        return []
    return [path for path in _entries(folder) if _is_tool(path)]


def _search_path(*names: str) -> list[str]:
    folders = (path for name in names for path in os.environ.get(name, "").split(os.pathsep))
    return [os.path.normpath(folder) for folder in folders if os.path.isabs(folder)]


def _hidden_files(shown: Sequence[str]) -> list[str]:
    """Such as a `.env`: in the folders that are shown, and in those of the search paths."""
    searched = _search_path("PATH", "LD_LIBRARY_PATH")
    folders = [f for f in (*shown, *searched) if any(Path(f).is_relative_to(top) for top in shown)]
    paths = {path for folder in set(folders) for path in glob.glob(f"{glob.escape(folder)}/.*")}
    return sorted(path for path in paths if os.path.isfile(path) and not os.path.islink(path))


def _binds(flag: str, paths: Iterable[str | Path]) -> list[str]:
    return [word for path in paths for word in (flag, str(path), str(path))]


def _existing(paths: Iterable[str | Path]) -> list[str]:
    """Less those that would uncover the home folder."""
    found = {os.path.abspath(path) for path in paths if path and os.path.exists(path)}
    return sorted(filter(_hides_home, found))


def command(
    needed: Iterable[str | Path] = (),
    readable: Iterable[str | Path] = (),
    writable: Iterable[str | Path] = (),
    env: Mapping[str, str] | None = None,
) -> list[str]:
    """The prefix of a command that sees the system, these paths, and nothing else of the disk.

    `needed` is what it takes to run torch, and is shown without its hidden files. `readable` is
    what the user chose to show.
    `env` is set inside. Start it with none, or a header could choose what bubblewrap itself loads.
    """
    words = [shutil.which("bwrap") or "bwrap", *_ISOLATION.split(), "--tmpfs", "/tmp"]
    for name, value in (env or {}).items():
        words += ["--setenv", name, value]
    system = [path for path in _SYSTEM.split() if os.path.exists(path)]
    words += _binds("--ro-bind", system)
    if Path.home().is_dir() and Path.home() != Path("/"):
        words += ["--tmpfs", str(Path.home())]  # it may lie under one of those
    tools = [path for path in _existing(needed) if not path.startswith(_ALWAYS_THERE)]
    words += _binds("--ro-bind", tools)
    for path in _hidden_files([*tools, "/usr", "/opt"]):
        words += ["--ro-bind", os.devnull, path]
    words += _binds("--ro-bind", _existing(readable))
    words += _binds("--dev-bind", (path for each in _GPU_DEVICES for path in glob.glob(each)))
    return [*words, *_binds("--bind", writable), "--remount-ro", "/", "--"]


def read_only(writable: Iterable[str | Path]) -> list[str]:
    """The prefix of a command that sees the whole machine, and can write only to these folders."""
    words = [shutil.which("bwrap") or "bwrap", "--die-with-parent", "--ro-bind", "/", "/"]
    words += ["--dev-bind", "/dev", "/dev", "--bind", "/proc", "/proc"]
    return [*words, *_binds("--bind", writable), "--"]


def _installation(program: str) -> Iterable[str]:
    """A compiler, with those parts of it that lie beside its bin/."""
    found = shutil.which(program)
    if found is None:
        return
    for path in {Path(found).absolute(), Path(found).resolve()}:
        yield str(path)
        prefix = path.parent.parent
        if path.parent.name == "bin" and _hides_home(str(prefix)):
            for folder in ("bin", "lib", "lib64"):
                yield from _tools_in(str(prefix / folder))
            for pattern in ("lib*/gcc", "lib*/clang", "libexec", "include", "*-linux-*"):
                yield from map(str, prefix.glob(pattern))


def tool_folders() -> list[str]:
    """What the user's own variables name. A header's variables make nothing readable."""
    paths = _search_path("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HF_HUB_CACHE")
    paths += [f"{models}/hub" for models in _search_path("HF_HOME")]  # its token lies beside these
    for folder in _search_path("LD_LIBRARY_PATH", "TRITON_LIBCUDA_PATH"):
        paths += _tools_in(folder)
    for name, usual in (("CC", "gcc"), ("CXX", "g++"), ("TRITON_PTXAS_PATH", "")):
        with suppress(ValueError):
            for word in shlex.split(os.environ.get(name, usual)):
                paths += _installation(word)
    return paths


@cache
def unavailable() -> str:
    """Why there is no sandbox on this machine, or an empty string."""
    if not shutil.which("bwrap"):
        return "bubblewrap (bwrap) is not installed"
    done = subprocess.run(
        [*command(), "true"], capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    return f"bubblewrap does not work here ({done.stderr.strip()})" if done.returncode else ""


def remedy(restriction: Path = _APPARMOR) -> str:
    """What would give this machine a sandbox."""
    program = shutil.which("bwrap")
    if not program:
        return _INSTALL
    if restriction.exists() and restriction.read_text().strip() == "1":
        profile = shlex.quote("abi <abi/4.0>, " + _PROFILE.format(os.path.realpath(program)))
        return (
            "AppArmor denies bubblewrap its user namespace, as on Ubuntu 24.04. To allow it:"
            f" `echo {profile} | sudo tee /etc/apparmor.d/bwrap && sudo systemctl reload apparmor`."
        )
    return (
        "bubblewrap needs user namespaces. In Docker, give `--security-opt seccomp=unconfined"
        " --security-opt apparmor=unconfined --security-opt systempaths=unconfined`;"
        " elsewhere, see `sysctl user.max_user_namespaces`."
    )


@cache
def python_folders(interpreter: str) -> list[str]:
    """Everything that an interpreter needs in order to start and to import its packages."""
    code = "import sys; print(sys.prefix, sys.base_prefix, *sys.path[1:], sep='\\n')"
    env = {"HOME": str(Path.home()), "PYTHONDONTWRITEBYTECODE": "1", **machine_variables()}
    done = subprocess.run([interpreter, "-c", code], capture_output=True, text=True, env=env)
    if done.returncode:
        cause = f"{interpreter} does not start: {one_line(done.stderr, 300)}"
        raise ToolError(cause, "Export the LD_LIBRARY_PATH that it needs.")
    folders = done.stdout.splitlines()
    link = Path(interpreter)
    while link.is_symlink():
        link = link.parent / link.readlink()
        if not any(link.is_relative_to(folder) for folder in folders):
            folders.append(str(link))
    return folders
