"""torchvision and torchaudio are compiled against one torch, so they come from its index."""

import io
import zipfile
from contextlib import suppress
from email.parser import BytesParser

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from regtrack.support import web
from regtrack.tracker.builds import ranges
from regtrack.tracker.builds.dependencies import direct
from regtrack.tracker.builds.index import DEFAULT_INDEX, list_wheels, pythons
from regtrack.tracker.builds.uv import UvRefusal
from regtrack.tracker.model.build import Build, Wheel, public
from regtrack.tracker.model.names import day_of, order

COMPANIONS = ("torchvision", "torchaudio", "torchcodec")
_MAX_TRIED = 40
_DAYS_LATER = 3  # than a nightly of torch, by which its companion has been built


def _metadata(wheel: Wheel) -> bytes:
    with web.new_session() as session, web.outages(wheel.url):
        if wheel.remote:
            url = web.reachable(wheel.url)
            if (beside := session.get(f"{url}.metadata", timeout=web.TIMEOUT)).ok:
                return beside.content
        try:
            with ranges.opened(wheel) as archive:
                return _inside(archive)
        except ranges.NoRangesError:
            whole = session.get(url, timeout=web.TIMEOUT).content if wheel.remote else b""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(whole)) as archive:
        return _inside(archive)
    return b""


def _inside(archive: zipfile.ZipFile) -> bytes:
    return b"".join(archive.read(n) for n in archive.namelist() if n.endswith("-info/METADATA"))


def _admits(wheel: Wheel, torch: Version) -> bool:
    metadata = BytesParser().parsebytes(_metadata(wheel))
    try:
        needs = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
    except InvalidRequirement:
        return False
    ranges_of_torch = [need.specifier for need in needs if need.name == "torch" and not need.marker]
    if not any(spec.operator == "==" for each in ranges_of_torch for spec in each):
        # Without a pin it works with later torches, and may need what an earlier one lacks.
        ours = day_of(torch)
        theirs = day_of(public(wheel))
        if ours and theirs and theirs > ours:
            return False
    return "Name" in metadata and all(r.contains(torch, prereleases=True) for r in ranges_of_torch)


def companion(wanted: Requirement, build: Build, indexes: list[str]) -> str:
    """The requirement for the newest wheel that suits the build. Raises UvRefusal without one."""
    torch = order(build.version)
    python = ".".join(build.facts.python.split(".")[:2])
    torch = Version(str(torch).replace("rc0", ""))
    if indexes == [DEFAULT_INDEX] and not torch.local:
        # The resolver reads the metadata. Very old versions pin no torch, and work with none.
        if wanted.name == "torchvision":
            return f"torchvision{wanted.specifier & '>=0.15'}"
        return str(wanted)

    def may_suit(wheel: Wheel) -> bool:
        ours = day_of(torch)
        theirs = day_of(public(wheel))
        if ours and theirs and (theirs - ours).days > _DAYS_LATER:
            return False
        is_of_channel = order(wheel.version).local in (torch.local, None)
        is_wanted = wanted.specifier.contains(wheel.version, prereleases=True)
        return is_of_channel and is_wanted and python in pythons(wheel.filename)

    listed = (list_wheels(index, wanted.name) for index in indexes if index != DEFAULT_INDEX)
    wheels = [wheel for each in listed for wheel in each if may_suit(wheel)]
    wheels.sort(key=lambda wheel: (public(wheel).dev or 0, public(wheel)), reverse=True)
    for wheel in wheels[:_MAX_TRIED]:
        if _admits(wheel, torch):
            return direct(wanted.name, wheel)
    raise UvRefusal(
        f"the index of torch {build.version} has no {wanted.name} that was built for it"
    )
