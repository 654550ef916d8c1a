"""Make the environment for one wheel."""

import shutil
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from email.parser import BytesParser
from pathlib import Path

import tomli_w
from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from regtrack.support import web
from regtrack.support.errors import UnusableBuildError
from regtrack.support.files import digest
from regtrack.tracker.builds.download import require_space
from regtrack.tracker.builds.index import DEFAULT_INDEX, is_remote, list_wheels, pythons
from regtrack.tracker.builds.prefetch import Downloads
from regtrack.tracker.builds.probe import wheel_facts
from regtrack.tracker.builds.ranges import DAMAGED
from regtrack.tracker.builds.unpacking import (
    borrow_bytecode,
    emptied,
    unpack,
    unpacked_size,
)
from regtrack.tracker.builds.uv import UvRefusal, create_environment, run_uv
from regtrack.tracker.model.build import Build, Wheel, public
from regtrack.tracker.model.names import order

_CUDA_LIBRARIES = 4 * 2**30  # unpacked; spared when another build has them already
_INVALID: tuple[type[Exception], ...] = (*DAMAGED, InvalidRequirement, UvRefusal)


def _requirements(archive: zipfile.ZipFile) -> list[Requirement]:
    names = [n for n in archive.namelist() if n.count("/") == 1 and n.endswith("-info/METADATA")]
    if not names:
        raise zipfile.BadZipFile("it has no METADATA")
    metadata = BytesParser().parsebytes(archive.read(names[0]))
    listed = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
    return [item for item in listed if "extra" not in str(item.marker)]


def _site_packages(python: Path) -> Path:
    return next(python.parents[1].glob("lib/python*/site-packages"))


def _fill_once(
    home: Path, wheel: Wheel, python: Path, downloads: Downloads, donors: Sequence[Build]
) -> tuple[str, int]:
    scratch = python.parents[2] / "unpacking"
    packages = scratch / "packages"
    theirs = [donor.torch_folder.parent for donor in donors]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        beside = stack.enter_context(ThreadPoolExecutor(1))
        path, sha256 = downloads.take(wheel)
        stack.callback(path.unlink, missing_ok=True)
        if wheel.sha256 not in (None, sha256):
            raise zipfile.BadZipFile("its hash is not the one that the index lists")
        archive = stack.enter_context(zipfile.ZipFile(path))
        requirements = _requirements(archive)
        size = unpacked_size(archive)
        if any("nvidia" in item.name for item in requirements):
            size += _CUDA_LIBRARIES
        require_space(home, size, f"Installing torch {wheel.version}")
        options = ("--no-deps", "--python", python, emptied(archive, scratch / path.name))
        run_uv(home, "pip", "install", *options, scratch=scratch / "uv")
        others = beside.submit(_add_dependencies, home, wheel, python, requirements)
        unpack(archive, packages, theirs)
        others.result()
        for each in packages.iterdir():
            each.rename(_site_packages(python) / each.name)
    return sha256, size


def _fill(
    home: Path, wheel: Wheel, python: Path, downloads: Downloads, donors: Sequence[Build]
) -> tuple[str, int]:
    """Returns its hash and size. It is invalid only once a second complete download is, too."""
    reason = ""
    for _ in range(2 if wheel.remote else 1):
        try:
            return _fill_once(home, wheel, python, downloads, donors)
        except _INVALID as error:
            reason = str(error)
    raise UnusableBuildError(f"The wheel of {wheel.version} is invalid: {reason}", "Try another.")


def direct(name: str, wheel: Wheel) -> str:
    """A requirement for just this file."""
    return f"{name} @ {web.reachable(wheel.url) if wheel.remote else Path(wheel.url).as_uri()}"


def _pinned(requirement: Requirement, wheel: Wheel) -> str:
    """Point a pin with a local version, such as Triton's +git..., at the wheel beside torch."""
    pins = [order(spec.version) for spec in requirement.specifier if spec.operator == "=="]
    applies = not requirement.marker or requirement.marker.evaluate(
        {"python_version": wheel.python}
    )
    if applies and pins and pins[0].local and wheel.index not in ("", DEFAULT_INDEX):
        for found in list_wheels(wheel.index, requirement.name):
            if Version(found.version) == pins[0] and wheel.python in pythons(found.filename):
                return direct(requirement.name, found)
    return str(requirement)


def index_options(wheel: Wheel | None, scratch: Path) -> list[list[str | Path]]:
    """Ways to resolve, in order. Torch's index comes last: its other packages are stale."""
    if wheel is None or wheel.index == DEFAULT_INDEX:
        return [[]]
    if not is_remote(wheel.index):
        return [["--find-links", wheel.index or Path(wheel.url).parent]]
    config = scratch / "index.toml"
    config.write_text(tomli_w.dumps({"index": [{"url": wheel.index, "ignore-error-codes": [403]}]}))
    return [[], ["--config-file", config, "--index-strategy", "unsafe-best-match"]]


def _add_dependencies(home: Path, wheel: Wheel, python: Path, needed: list[Requirement]) -> None:
    # Older torch was compiled against numpy 1.
    lines = ["numpy<2" if Version("1") < public(wheel) < Version("2.3.dev0") else "numpy"]
    lines.append("setuptools")  # Inductor imports it, though not every wheel asks for it
    lines += [_pinned(item, wheel) for item in needed]
    reason = ""
    for options in index_options(wheel, python.parents[2]):
        try:
            run_uv(home, "pip", "install", "--python", python, *options, "--", *lines)
            return
        except UvRefusal as error:
            reason = str(error)
    cause = f"The dependencies of {wheel.version} cannot be installed: {reason}"
    raise UnusableBuildError(cause, "Try another build.")


def install(
    home: Path, wheel: Wheel, folder: Path, downloads: Downloads, donors: Sequence[Build]
) -> Build:
    """`donors` are builds that may have the same files, the likeliest first."""
    python = create_environment(home, folder / "env", wheel.python)
    sha256, unpacked = _fill(home, wheel, python, downloads, donors)
    for donor in donors:
        borrow_bytecode(_site_packages(python), donor.torch_folder.parent)
    facts = wheel_facts(home, wheel, str(python), folder)
    key = digest(wheel.version, wheel.python, sha256)
    return Build(key, wheel.version, str(python), str(folder), facts, wheel, unpacked)
