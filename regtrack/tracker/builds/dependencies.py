"""What a wheel of torch requires, and installing that beside it."""

import zipfile
from email.parser import BytesParser
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement
from packaging.version import Version

from regtrack.support import web
from regtrack.support.errors import UnusableBuildError
from regtrack.tracker.builds.index import DEFAULT_INDEX, is_remote, list_wheels, pythons
from regtrack.tracker.builds.uv import UvRefusal, run_uv
from regtrack.tracker.model.build import Wheel, public
from regtrack.tracker.model.names import order


def requirements_of(archive: zipfile.ZipFile) -> list[Requirement]:
    names = [n for n in archive.namelist() if n.count("/") == 1 and n.endswith("-info/METADATA")]
    if not names:
        raise zipfile.BadZipFile("it has no METADATA")
    metadata = BytesParser().parsebytes(archive.read(names[0]))
    listed = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
    return [item for item in listed if "extra" not in str(item.marker)]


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


def add_dependencies(home: Path, wheel: Wheel, python: Path, needed: list[Requirement]) -> None:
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
