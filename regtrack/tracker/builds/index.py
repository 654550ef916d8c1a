"""Listing the wheels of a simple index or a folder, and choosing among them by tag."""

import re
import sys
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from packaging.tags import platform_tags
from packaging.utils import canonicalize_name, parse_wheel_filename

from regtrack.support.errors import InputError, OutageError
from regtrack.tracker.model.build import Wheel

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
        kind = tag.interpreter[:3]
        number = tag.interpreter[3:]
        if tag.platform not in _platforms() or kind not in ("cp3", "py3") or tag.abi.endswith("t"):
            continue
        if number and not (number.isdecimal() and len(number) < 3):
            continue
        if kind == "py3" or tag.abi == "abi3":
            found.update(minor for minor in _MINORS if minor >= int(number or 0))
        elif number:
            found.add(int(number))
    return {f"3.{minor}" for minor in found}


def _version(filename: str, project: str) -> str | None:
    try:
        name, version, _, _ = parse_wheel_filename(filename)
    except ValueError:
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

    from regtrack.support import web

    endpoint = pypi_simple.PYPI_SIMPLE_ENDPOINT if root == DEFAULT_INDEX else root
    with pypi_simple.PyPISimple(endpoint, session=web.new_session()) as client:
        try:
            with (
                web.outages(client.get_project_url(project)),
                warnings.catch_warnings(action="ignore"),
            ):
                packages = client.get_project_page(project, timeout=web.TIMEOUT).packages
        except pypi_simple.NoSuchProjectError:
            return
        except OutageError as error:
            if getattr(getattr(error.__cause__, "response", None), "status_code", 0) in web.ABSENT:
                return
            raise
        except Exception as error:  # the parsers of HTML and JSON raise all sorts
            cause = f"{web.without_secrets(endpoint)} is not a simple index."
            raise OutageError(cause, "Give the URL that has torch/ under it.") from error
    for package in packages:
        # A page must not point at this machine's files, nor name one outside the download folder.
        plain = re.fullmatch(r"[\w.+!-]{1,200}", package.filename, re.A)
        fetchable = re.match(r"https?://[^\s/]+/\S+$", package.url, re.I)
        version = plain and _version(package.filename, project)
        if version and fetchable and not package.is_yanked:
            yield Wheel(version, package.filename, package.url, root, package.digests.get("sha256"))


def is_remote(root: str) -> bool:
    return root == DEFAULT_INDEX or "://" in root


def list_wheels(root: str, project: str = "torch") -> list[Wheel]:
    """The wheels that suit this machine. Raises OutageError when the index does not answer."""
    lister = _list_page if is_remote(root) else _list_folder
    return [wheel for wheel in lister(root, project) if wheel]
