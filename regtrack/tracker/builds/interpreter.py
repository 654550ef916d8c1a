"""A user's own interpreter as a build. Nothing is ever written into its environment."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from regtrack.support.errors import InputError
from regtrack.support.files import digest
from regtrack.tracker.builds.cache import Cache
from regtrack.tracker.builds.probe import probe
from regtrack.tracker.builds.runtime import base_environment, own_bytecode
from regtrack.tracker.model.build import Build

_FIND = (
    "import importlib.util as u; s = u.find_spec('torch'); print('torch:', s and s.origin or '')"
)


def _find_torch(home: Path, interpreter: str) -> Path | None:
    env = base_environment(home, interpreter) | {"PYTHONDONTWRITEBYTECODE": "1"}
    try:
        done = subprocess.run(
            [interpreter, "-c", _FIND],
            env=env,
            cwd=home,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    _, found, origin = done.stdout.rpartition("torch: ")
    return Path(origin.strip()).parent if found and origin.strip() else None


def _fingerprint(folder: Path) -> str:
    """Names, sizes and times: an editable checkout changes under one version and sha."""
    hasher = hashlib.sha256()
    pending = [str(folder)]
    while pending:
        for entry in sorted(os.scandir(pending.pop()), key=lambda entry: entry.name):
            if entry.is_dir(follow_symlinks=False):
                if entry.name != "__pycache__":
                    pending.append(entry.path)
            elif entry.is_file():
                stat = entry.stat()
                hasher.update(os.fsencode(f"{entry.path} {stat.st_size} {stat.st_mtime_ns}\n"))
    return hasher.hexdigest()


def interpreter_at(path: Path) -> str:
    # Never resolved: a virtual environment's python is a link to one that lacks its packages.
    return os.path.abspath(path / "bin" / "python" if path.is_dir() else path)


def own_build(home: Path, path: Path) -> Build:
    interpreter = interpreter_at(path)
    torch_folder = _find_torch(home, interpreter)
    if torch_folder is None and (path / "torch" / "__init__.py").is_file():
        cause = f"{path} is a tree of PyTorch's source, with no Python that has it built."
        tip = (
            f"--repo {path} --torch HEAD lays its commit over the nearest build."
            " For changes that are not committed, add `git diff | regtrack ... --patch -`."
        )
        raise InputError(cause, tip)
    if torch_folder is None:
        tip = "Give a Python interpreter or environment that has torch, or a version such as 2.12."
        raise InputError(f"{interpreter} is not a Python that can find torch.", tip)
    cache = Cache(home)
    folder = cache.own_folder(interpreter)
    key = digest(interpreter, _fingerprint(torch_folder))
    if (known := cache.own(interpreter)) and known.key == key:
        return known
    for stale in ("bytecode", "overlays", "layers", "shared"):
        shutil.rmtree(folder / stale, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    env = base_environment(home, interpreter) | own_bytecode(folder, torch_folder, key)
    facts = probe(interpreter, env, folder, f"The torch of {interpreter}")
    build = Build(key, facts.version, interpreter, str(folder), facts)
    cache.commit(build)
    return build


def active_interpreter(home: Path) -> Path | None:
    """The Python of the active environment, if it has torch."""
    prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    paths = [
        prefix and os.path.join(prefix, "bin", "python"),
        sys.executable,
        shutil.which("python3"),
    ]
    return next((Path(path) for path in paths if path and _find_torch(home, path)), None)
