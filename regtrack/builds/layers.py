"""A repro's own dependencies, installed beside a build and never into it."""

import re
import shutil
from pathlib import Path

from regtrack.builds.install import index_options
from regtrack.builds.uv import UvRefusal, run_uv
from regtrack.model.build import Build
from regtrack.support.files import digest, locked


def _plan(home: Path, build: Build, packages: tuple[str, ...], *options: str | Path) -> list[str]:
    """What uv would add to the build, as exact pins."""
    command = ("pip", "install", "--dry-run", "--python", build.interpreter, *options)
    changes = run_uv(home, *command, "--", *packages, f"torch=={build.version.partition('+')[0]}")
    pins = re.findall(r"^ \+ (\S+(?: @ \S+)?)", changes, re.M)
    if any(re.match(r"torch[= ]", pin) for pin in pins):
        raise UvRefusal("they need another torch")
    return pins


def layer(home: Path, build: Build, packages: tuple[str, ...]) -> Path:
    """A folder for PYTHONPATH. Raises UvRefusal when the packages do not suit this build."""
    folder = Path(build.folder) / "layers" / digest(packages)
    with locked(folder.parent / "lock"):
        if folder.is_dir():
            return folder
        partial = folder.with_suffix(".partial")
        refusal = UvRefusal()
        for options in index_options(build.wheel, folder.parent):
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            try:
                if pins := _plan(home, build, packages, *options):
                    target = ("--python", build.interpreter, "--target", partial)
                    run_uv(home, "pip", "install", "--no-deps", *target, *options, "--", *pins)
            except UvRefusal as error:
                refusal = error
            else:
                return partial.rename(folder)
        raise refusal
