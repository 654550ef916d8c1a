"""Getting one wheel onto the disk, whole."""

import shutil
import threading
from collections.abc import Callable
from pathlib import Path

import requests

from regtrack.model.build import Wheel
from regtrack.support import web
from regtrack.support.errors import OutageError, ToolError, UnusableBuildError
from regtrack.support.progress import Progress
from regtrack.support.text import size

_MIRROR, _MAIN = "//download-r2.pytorch.org/", "//download.pytorch.org/"
_CHUNK = 2**20


class CancelledError(Exception):
    """The wheel is no longer wanted."""


def require_space(folder: Path, needed: int, purpose: str) -> None:
    free = shutil.disk_usage(folder).free
    if free < needed:
        raise ToolError(
            f"{purpose} needs about {size(needed)}, but {folder} has only {size(free)} free.",
            "Free some with `regtrack builds prune --max-size SIZE`, or move REGTRACK_HOME.",
        )


def _receive(
    response: requests.Response, target: Path, advance: Callable[[int], None], stop: threading.Event
) -> None:
    with target.open("ab" if response.status_code == 206 else "wb") as file:
        for chunk in response.iter_content(_CHUNK):
            if stop.is_set():
                raise CancelledError
            file.write(chunk)
            advance(file.tell())


def _fetch(url: str, wheel: Wheel, target: Path, progress: Progress, stop: threading.Event) -> None:
    def attempt() -> None:
        have = target.stat().st_size if target.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
        with session.get(url, headers=headers, stream=True, timeout=web.TIMEOUT) as response:
            if response.status_code in web.ABSENT:
                raise UnusableBuildError(
                    f"The wheel of {wheel.version} is gone (HTTP {response.status_code}).",
                    "Try a neighbouring build.",
                )
            if response.status_code == 416:
                target.unlink()
                raise requests.ConnectionError
            response.raise_for_status()
            coming = int(response.headers.get("Content-Length") or 0)
            require_space(target.parent, coming, f"Downloading torch {wheel.version}")
            total = coming + have * (response.status_code == 206)
            with progress.transfer(f"torch {wheel.version}", total or None) as advance:
                _receive(response, target, advance, stop)
            if target.stat().st_size < total:
                raise requests.exceptions.ChunkedEncodingError

    with web.new_session() as session:
        web.with_retries(url, attempt)


def download(wheel: Wheel, folder: Path, progress: Progress, stop: threading.Event) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / wheel.filename
    target.unlink(missing_ok=True)
    if not wheel.remote:
        if not Path(wheel.url).is_file():
            raise UnusableBuildError(f"The wheel {wheel.url} is gone.", "Put it back.")
        target.symlink_to(wheel.url)
        return target
    try:
        _fetch(wheel.url, wheel, target, progress, stop)
    except OutageError:
        if _MIRROR not in wheel.url:
            raise
        # Some networks block the mirror, and the main host serves the same paths.
        _fetch(wheel.url.replace(_MIRROR, _MAIN), wheel, target, progress, stop)
    return target
