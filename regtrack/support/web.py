"""HTTP that retries what is transient, and tells an absent file from an outage."""

import time
from collections.abc import Callable
from typing import TypeVar
from urllib.parse import urlsplit

import requests

from regtrack.support.errors import OutageError
from regtrack.support.resources import VERSION

T = TypeVar("T")

ABSENT = (403, 404, 410)  # PyTorch's host answers 403 for a missing file
TIMEOUT = (8, 60)
_PAUSES = (0.25, 1.0, 2.0)
_LONGEST_PAUSE = 30


def new_session() -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"regtrack/{VERSION}"
    return session


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.netloc else url


def _reason(error: requests.RequestException) -> str:
    if error.response is not None and error.response.status_code >= 400:
        return f"HTTP {error.response.status_code}"
    if isinstance(error, requests.exceptions.SSLError):
        return "its certificate was refused"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the transfer kept breaking off"
    return "timed out" if isinstance(error, requests.Timeout) else "no connection"


def with_retries(url: str, attempt: Callable[[], T]) -> T:
    pauses = list(_PAUSES)
    while True:
        try:
            return attempt()
        except requests.RequestException as error:
            response = error.response
            status = response.status_code if response is not None else 0
            if not pauses or (400 <= status < 500 and status not in (408, 429)):
                tip = "Check the network and the address, then repeat the command."
                cause = f"Cannot fetch {without_secrets(url)}: {_reason(error)}."
                raise OutageError(cause, tip) from error
            asked = response.headers.get("Retry-After", "") if response is not None else ""
            time.sleep(
                max(pauses.pop(0), min(int(asked), _LONGEST_PAUSE) if asked.isdigit() else 0)
            )


def peek(session: requests.Session, url: str) -> str | None:
    """Headers that change when the file does, or None when it is absent."""

    def attempt() -> str | None:
        response = session.head(url, timeout=TIMEOUT, allow_redirects=True)
        if response.status_code in (405, 501):
            with session.get(url, timeout=TIMEOUT, stream=True) as response:
                pass
        if response.status_code in ABSENT:
            return None
        response.raise_for_status()
        return " ".join(
            response.headers.get(h, "") for h in ("Content-Length", "ETag", "Last-Modified")
        )

    return with_retries(url, attempt)
