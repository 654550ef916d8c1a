"""The axis of `bisect --package`: the releases of another package, with torch held still."""

import os
import re
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from regtrack.support.errors import InputError
from regtrack.tracker.bisect.axis import Axis
from regtrack.tracker.builds.index import DEFAULT_INDEX, list_wheels, pythons
from regtrack.tracker.builds.layers import allows
from regtrack.tracker.evidence.point import Point
from regtrack.tracker.model.build import Build

_RECENT = 30  # releases that are searched without --start


def package_named(text: str) -> str:
    name = canonicalize_name(text)
    if name == "torch" or not re.fullmatch(r"[A-Za-z0-9][\w.-]*", text, re.A):
        tip = "Give the name of another package, such as sympy."
        raise InputError(f"--package cannot be {text!r}.", tip)
    return name


def _bound(text: str | None) -> Version | None:
    try:
        return Version(text) if text else None
    except InvalidVersion as error:
        tip = "With --package, --start and --end are its versions."
        raise InputError(f"{text!r} is not a version.", tip) from error


def _is_within(version: Version, low: Version | None, high: Version | None) -> bool:
    """An end of 2.4 takes in 2.4.1. A prerelease counts only where it was named."""
    if version.is_prerelease and version not in (low, high):
        return False
    if low and version < low:
        return False
    return not high or version <= high or version.release[: len(high.release)] == high.release


def _releases(build: Build, name: str) -> list[Version]:
    """Those with a wheel for the build's Python, on the index that uv installs from."""
    index = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL") or DEFAULT_INDEX
    root = unquote(index.removeprefix("file://")) if index.startswith("file://") else index
    python = ".".join(build.facts.python.split(".")[:2])
    wheels = list_wheels(root, name)
    return sorted({Version(wheel.version) for wheel in wheels if python in pythons(wheel.filename)})


def _point(build: Build, name: str, version: str) -> Point:
    """Where torch pins another version, this one is laid over it all the same."""
    pin = f"{name}=={version}"
    if allows(build, name, version):
        return Point(version, build, pins=(pin,))
    return Point(version, build, forced=(pin,))


def package_axis(build: Build, name: str, start: str | None, end: str | None) -> Axis:
    low = _bound(start)
    high = _bound(end)
    releases = _releases(build, name)
    inside = [version for version in releases if _is_within(version, low, high)]
    if len(inside) < 2:
        cause = f"{name} has fewer than two releases in that range with a wheel for this machine."
        newest = ", ".join(map(str, releases[-6:]))
        raise InputError(cause, f"Its newest are {newest}." if newest else "Check its name.")
    if not low:
        inside = inside[-_RECENT:]
    return Axis("package", [_point(build, name, str(version)) for version in inside])
