"""Getting one wheel onto the disk, whole."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import requests
from urllib3.exceptions import ProtocolError, ReadTimeoutError

from regtrack.support import web
from regtrack.support.errors import ToolError, UnusableBuildError
from regtrack.support.files import file_digest
from regtrack.support.progress import Progress
from regtrack.support.text import size
from regtrack.tracker.model.build import Wheel

_CHUNK = 2**20
Pace = Callable[[], None]  # called between chunks; it may wait, or raise CancelledError


class Downloaded(NamedTuple):
    """A whole wheel on disk, and its digest."""

    path: Path
    sha256: str


def require_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise ToolError(
            f"{purpose} needs about {size(needed)}, but {folder} has only {size(free)} free.",
            "Free some with `regtrack builds prune --max-size SIZE`, or move REGTRACK_HOME.",
        )


def _attempt(
    session: requests.Session, url: str, wheel: Wheel, target: Path, progress: Progress, pace: Pace
) -> str:
    have = target.stat().st_size if target.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    with session.get(url, headers=headers, stream=True, timeout=web.TIMEOUT) as response:
        if response.status_code in web.ABSENT:
            cause = f"The wheel of {wheel.version} is gone (HTTP {response.status_code})."
            raise UnusableBuildError(cause, "Try a neighbouring build.")
        if response.status_code == 416:
            target.unlink(missing_ok=True)
            raise ProtocolError("the file has changed")
        response.raise_for_status()
        coming = web.content_length(response)
        resumed = response.status_code == 206
        require_space(target.parent, coming, f"Downloading torch {wheel.version}")
        total = coming and coming + have * resumed
        with (
            progress.transfer(f"torch {wheel.version}", total or None) as advance,
            target.open("r+b" if resumed and have else "w+b") as file,
        ):
            sha256 = hashlib.file_digest(file, "sha256")
            for chunk in response.raw.stream(_CHUNK, decode_content=True):
                pace()
                file.write(chunk)
                sha256.update(chunk)
                advance(file.tell())
        return sha256.hexdigest()


def _fetch(url: str, wheel: Wheel, target: Path, progress: Progress, pace: Pace) -> str:
    """The session retries requests. A body that breaks off is resumed under the same policy."""
    retry = web.RETRY
    with web.new_session() as session, web.outages(url):
        while True:
            try:
                return _attempt(session, url, wheel, target, progress, pace)
            except (ProtocolError, ReadTimeoutError) as error:
                retry = retry.increment("GET", url, error=error)
                retry.sleep()


def download(wheel: Wheel, folder: Path, progress: Progress, pace: Pace) -> Downloaded:
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / wheel.filename
    target.unlink(missing_ok=True)
    if not wheel.remote:
        if not Path(wheel.url).is_file():
            raise UnusableBuildError(f"The wheel {wheel.url} is gone.", "Put it back.")
        target.symlink_to(wheel.url)
        return Downloaded(target, file_digest(target))
    return Downloaded(target, _fetch(web.reachable(wheel.url), wheel, target, progress, pace))
