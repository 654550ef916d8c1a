"""Running uv, with everything it writes kept inside the regtrack home."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from regtrack.support.errors import OutageError, ToolError
from regtrack.support.text import one_line
from regtrack.tracker.builds.index import THIS_PYTHON

# uv empties its cache of whatever it finds there, so the folder has a name that nobody else uses.
CACHE = "uv-cache.regtrack"
_FULL = 64 * 2**20  # with less than this free, the disk is why uv failed
# These would send an install somewhere else, or change what it installs.
_IGNORED = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_TORCH_BACKEND")


class UvRefusal(Exception):
    """The packages are at fault, not the machine or the network."""


def uv_path() -> str:
    import uv

    try:
        return uv.find_uv_bin()
    except FileNotFoundError as error:
        raise ToolError("The uv program is missing.", "Install regtrack again.") from error


def run_uv(home: Path, *arguments: str | Path, scratch: Path | None = None) -> str:
    """Returns uv's standard output. With `scratch`, uv unpacks there and caches nothing."""
    home.mkdir(parents=True, exist_ok=True)
    env = {name: value for name, value in os.environ.items() if name not in _IGNORED}
    env |= {
        "UV_CACHE_DIR": str(scratch or home / CACHE),
        "UV_COMPILE_BYTECODE": "0",
        "NO_COLOR": "1",
    }
    env.setdefault("UV_PYTHON_INSTALL_DIR", str(home / "pythons"))
    if env.get("UV_LINK_MODE") == "symlink":
        del env["UV_LINK_MODE"]
    done = subprocess.run(
        [uv_path(), *arguments],
        env=env,
        cwd=home,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode == 0:
        return done.stdout
    reason = one_line(done.stderr[max(done.stderr.find("error:"), 0) :].removeprefix("error:"), 600)
    if shutil.disk_usage(home).free < _FULL:
        raise ToolError(f"The disk that holds {home} is full.", "Run `regtrack builds prune`.")
    if done.returncode == 1:  # uv exits 2 for trouble in its own work
        raise UvRefusal(reason)
    raise OutageError(f"uv failed: {reason}", "Check the network, then run `regtrack doctor`.")


def installed_pythons(home: Path) -> set[str]:
    listing = run_uv(home, "python", "list", "--only-installed", "--output-format", "json")
    entries = json.loads(listing)
    return {f"3.{entry['version_parts']['minor']}" for entry in entries}


def create_environment(home: Path, folder: Path, python: str) -> Path:
    base = getattr(sys, "_base_executable", sys.executable) if python == THIS_PYTHON else python
    try:
        run_uv(home, "venv", "--no-project", "--python", base, folder)
    except (ToolError, UvRefusal) as error:
        tip = f"Install Python {python}, or choose another with --python."
        raise ToolError(f"Cannot get Python {python}. {error}", tip) from error
    return folder / "bin" / "python"
