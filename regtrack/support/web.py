"""HTTP that retries what is transient, and tells an absent file from an outage."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry, exceptions

from regtrack.support.errors import OutageError
from regtrack.support.resources import VERSION

ABSENT = (403, 404, 410)  # PyTorch's host answers 403 for a missing file
TIMEOUT = (8, 60)
RETRY = Retry(
    total=3,
    backoff_factor=0.5,
    status_forcelist=(408, 429, *range(500, 600)),
    raise_on_status=False,
    retry_after_max=30,
)
_MIRROR = "//download-r2.pytorch.org/"
_MAIN = "//download.pytorch.org/"


def new_session(retry: Retry = RETRY) -> requests.Session:
    session = requests.Session()
    session.headers["User-Agent"] = f"regtrack/{VERSION}"
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def without_secrets(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl() if parts.netloc else url


def _reason(error: Exception) -> str:
    response = getattr(error, "response", None)
    if response is not None and response.status_code >= 400:
        return f"HTTP {response.status_code}"
    inner = error.args[0] if error.args else None
    reasons = (
        (exceptions.SSLError, "its certificate was refused"),
        (exceptions.ReadTimeoutError, f"it stalled, and sent nothing for {TIMEOUT[1]} s"),
        (exceptions.ProtocolError, "the transfer kept breaking off"),
        (exceptions.InvalidHeader, "its answer was malformed"),
        (exceptions.MaxRetryError, "no connection"),
    )
    causes = getattr(inner, "reason", None), inner, getattr(error, "reason", None)
    known = (words for kind, words in reasons if any(isinstance(c, kind) for c in causes))
    return next(known, "the address or its answer was malformed")


@contextmanager
def outages(url: str) -> Iterator[None]:
    """Turn what is left after the retries into an error that names the cause."""
    try:
        yield
    except (requests.RequestException, exceptions.HTTPError) as error:
        tip = "Check the network and the address, then repeat the command."
        raise OutageError(f"Cannot fetch {without_secrets(url)}: {_reason(error)}.", tip) from error


def content_length(response: requests.Response) -> int:
    """0 when the server does not say, or says nonsense."""
    text = response.headers.get("Content-Length", "")
    return int(text) if text.isdecimal() and len(text) < 16 else 0


def peek(session: requests.Session, url: str) -> str | None:
    """Headers that change when the file does, or None when it is absent."""
    with outages(url):
        response = session.head(url, timeout=TIMEOUT, allow_redirects=True)
        if response.status_code in (405, 501):
            with session.get(url, timeout=TIMEOUT, stream=True) as response:
                pass
        if response.status_code in ABSENT:
            return None
        response.raise_for_status()
    names = ("Content-Length", "ETag", "Last-Modified")
    return " ".join(response.headers.get(name, "") for name in names)


def is_served(session: requests.Session, url: str) -> bool:
    """Whether either of PyTorch's hosts has the file. One may lack it, or be blocked."""
    hosts = dict.fromkeys([url, url.replace(_MIRROR, _MAIN), url.replace(_MAIN, _MIRROR)])
    outage = None
    answered = False
    for address in hosts:
        try:
            if peek(session, address) is not None:
                return True
            answered = True
        except OutageError as error:
            outage = error
    if outage and not answered:
        raise outage
    return False


def reachable(url: str) -> str:
    """The address at whichever of PyTorch's hosts has the file. Some networks block one."""
    mirror = url.replace(_MAIN, _MIRROR)
    if _MIRROR in mirror:
        with suppress(OutageError), new_session(RETRY.new(total=1)) as session:
            # An index that points at the main host is believed, if the file is there.
            for address in dict.fromkeys([url, mirror]):
                if peek(session, address) is not None:
                    return address
    return url.replace(_MIRROR, _MAIN)
