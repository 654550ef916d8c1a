"""Listing the wheels of a simple index or a folder, and choosing among them by tag."""

import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packaging.tags import platform_tags
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion

from regtrack.model.build import Wheel
from regtrack.support.errors import InputError, OutageError

DEFAULT_INDEX = "default"  # the package index that the client library defaults to
THIS_PYTHON = f"3.{sys.version_info.minor}"
_MINORS = range(8, max(16, sys.version_info.minor + 2))


@cache
def _platforms() -> frozenset[str]:
    return frozenset({"any", *platform_tags()})


def pythons(filename: str) -> set[str]:
    """The Python versions for which this wheel installs on this machine."""
    found: set[int] = set()
    for tag in parse_wheel_filename(filename)[3]:
        kind, number = tag.interpreter[:3], tag.interpreter[3:]
        if tag.platform not in _platforms() or kind not in ("cp3", "py3") or tag.abi.endswith("t"):
            continue
        if kind == "py3" or tag.abi == "abi3":
            found.update(minor for minor in _MINORS if minor >= int(number or 0))
        elif number.isdigit():
            found.add(int(number))
    return {f"3.{minor}" for minor in found}


def _version(filename: str, project: str) -> str | None:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except (InvalidWheelFilename, InvalidVersion):
        return None
    return str(version) if name == canonicalize_name(project) and pythons(filename) else None


def local_wheel(path: Path, index: str = "", project: str = "torch") -> Wheel | None:
    name = path.name.replace("%2B", "+")  # as browsers and curl -O save it
    if not path.is_file() or not (version := _version(name, project)):
        return None
    stat = path.stat()
    return Wheel(version, name, str(path), index, stamp=f"{stat.st_size}-{stat.st_mtime_ns}")


def _list_folder(root: str, project: str) -> Iterable[Wheel | None]:
    folder = Path(root)
    if not folder.is_dir():
        tip = "An index is a simple-index URL, a folder of wheels, or off."
        raise InputError(f"The index folder {root} does not exist.", tip)
    paths = sorted([*folder.glob("*.whl"), *folder.glob(f"{project}/*.whl")])
    return (local_wheel(path, root, project) for path in paths)


def _list_page(root: str, project: str) -> Iterable[Wheel | None]:
    import pypi_simple
    import requests

    from regtrack.support import web

    endpoint = pypi_simple.PYPI_SIMPLE_ENDPOINT if root == DEFAULT_INDEX else root
    with pypi_simple.PyPISimple(endpoint, session=web.new_session()) as client:

        def attempt() -> list[pypi_simple.DistributionPackage]:
            try:
                return client.get_project_page(project, timeout=web.TIMEOUT).packages
            except pypi_simple.NoSuchProjectError:
                return []
            except requests.HTTPError as error:
                if error.response is not None and error.response.status_code in web.ABSENT:
                    return []
                raise
            except (ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
                cause = f"{web.without_secrets(endpoint)} is not a simple index."
                raise OutageError(cause, "Give the URL that has torch/ under it.") from error

        for package in web.with_retries(client.get_project_url(project), attempt):
            if not package.is_yanked and (version := _version(package.filename, project)):
                yield Wheel(
                    version, package.filename, package.url, root, package.digests.get("sha256")
                )


def is_remote(root: str) -> bool:
    return root == DEFAULT_INDEX or "://" in root


def list_wheels(root: str, project: str = "torch") -> list[Wheel]:
    """The wheels that suit this machine. Raises OutageError when the index does not answer."""
    lister = _list_page if is_remote(root) else _list_folder
    return [wheel for wheel in lister(root, project) if wheel]
