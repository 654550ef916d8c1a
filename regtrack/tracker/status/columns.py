"""The stored builds as columns, and choosing among them by name without asking any index."""

from collections import Counter
from collections.abc import Sequence
from datetime import date

from packaging.version import Version

from regtrack.support.errors import InputError
from regtrack.support.text import numbered, one_line
from regtrack.tracker.evidence.history import Column
from regtrack.tracker.model.names import (
    Name,
    Nightly,
    Release,
    Span,
    day_of,
    minor,
    order,
    parse_name,
    parse_selection,
)
from regtrack.tracker.store.series import StoredBuild

_TIP = "Give a version, a date or a range of them; `regtrack status --json` lists the builds."


def columns_of(builds: Sequence[StoredBuild]) -> tuple[list[Column], dict[int, int]]:
    """Oldest first, and the column of each build. An overlay stands under the build it lies on."""
    stock = {(build.version, build.python) for build in builds if not build.overlay}
    bare = {(b.version, b.python): b for b in builds if (b.version, b.python) not in stock}
    heads = [*(build for build in builds if not build.overlay), *bare.values()]
    heads.sort(key=lambda build: (order(build.version), build.id))
    labels = numbered([one_line(build.version, 60) for build in heads])
    versions = [order(build.version) for build in heads]
    brief = [str(day_of(version) or version.public) for version in versions]
    taken = Counter(brief)
    columns = [
        Column(
            label,
            short if taken[short] == 1 and short != "0" else label,
            version,
            day_of(version) is not None,
        )
        for label, short, version in zip(labels, brief, versions, strict=True)
    ]
    under = {(build.version, build.python): place for place, build in enumerate(heads)}
    places = {build.id: under[build.version, build.python] for build in builds}
    return columns, places | {build.id: place for place, build in enumerate(heads)}


def _bounds(name: Name, columns: Sequence[Column]) -> tuple[int, int]:
    """The slice of the columns that the name covers. It is empty where such a build would go."""
    if not isinstance(name, Release | Nightly):
        raise InputError(f"{name} is a path, and results are kept by version.", _TIP)
    versions = [Version(column.version.public) for column in columns]
    if isinstance(name, Nightly) and not name.version:
        days = {place: day for place, version in enumerate(versions) if (day := day_of(version))}
        day = name.day or max(days.values(), default=date.max)
        start = min((place for place in days if days[place] >= day), default=len(columns))
        return start, max((place + 1 for place in days if days[place] <= day), default=start)
    releases = [version for version in versions if not version.is_prerelease]
    wanted = (
        Version(name.version.public) if name.version else max(releases, default=Version("0.0.0"))
    )
    start = sum(version < wanted for version in versions)
    if len(wanted.release) == 2:
        return start, sum(minor(version) <= minor(wanted) for version in versions)
    return start, sum(version <= wanted for version in versions)


def select_columns(columns: Sequence[Column], texts: Sequence[str]) -> list[int]:
    chosen: set[int] = set()
    for text in texts:
        name = parse_selection(text)
        first, last = (name.first, name.last) if isinstance(name, Span) else (name, name)
        found = range(_bounds(first, columns)[0], _bounds(last, columns)[1])
        if not found:
            raise InputError(f"No results are stored for {text}.", _TIP)
        chosen.update(found)
    return sorted(chosen) if texts else [*range(len(columns))]


def column_since(columns: Sequence[Column], text: str) -> int:
    """The last column that is no newer than this build, or -1."""
    labels = [column.label for column in columns]
    return labels.index(text) if text in labels else _bounds(parse_name(text), columns)[1] - 1
