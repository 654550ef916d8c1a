"""When a trial needs a process of its own from the start, because warm could differ."""

import re
import sys

from regtrack.model.trial import Request

# Plain patterns, since a false alarm costs only time and the script may use newer syntax.
_SIGNS = {
    "it sets environment variables": re.compile(
        r"\benviron\b(?!\s*(\.get\(|\[[^\]\n]*\](?!\s*\+?=[^=])))|\b(putenv|unsetenv|load_dotenv)\b"
    ),
    "it starts processes": re.compile(
        r"\b(multiprocessing|subprocess|ProcessPoolExecutor|num_workers|MultiProcessTestCase"
        r"|os\.(fork|system|popen|exec\w+|spawn\w+))\b|torch\.distributed\.(run|launch|elastic)"
    ),
    "it changes how modules are imported": re.compile(
        r"\bsys\.(path|modules|meta_path)\b|\breload\("
    ),
}


def why_cold(request: Request) -> str:
    """The reason, or an empty string when warm is safe."""
    repro = request.repro
    reasons = {
        "it was asked for": request.cold or repro.header.cold,
        "fork is not safe on this platform": sys.platform != "linux",
        "it has environment variables": repro.header.env or request.variant.env,
        "it runs as ranks": repro.header.ranks,
        "it runs under pytest": repro.test,
        "it imports other code": repro.neighbours or repro.packages,
    }
    found = (reason for reason, sign in _SIGNS.items() if sign.search(repro.source))
    return next((reason for reason, holds in reasons.items() if holds), "") or next(found, "")
