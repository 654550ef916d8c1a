"""When a trial needs a process of its own from the start, because warm could differ."""

import re
import sys

from regtrack.model.request import TrialSpec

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


def why_cold(spec: TrialSpec) -> str:
    """The reason, or an empty string when warm is safe.

    Experiments come by the hundred, so they get a parent with their own variables and packages.
    """
    request, repro, alone = spec.request, spec.request.repro, not spec.experiment
    reasons = {
        "it is sandboxed": spec.containment == "sandbox" and (alone or request.keep),
        "it was asked for": request.cold or repro.header.cold,
        "it is measured": request.measured,
        "fork is not safe on this platform": sys.platform != "linux",
        "it has environment variables": alone and (repro.header.env or request.variant.env),
        "it runs as ranks": repro.header.ranks,
        "it runs under pytest": repro.test,
        "it imports other code": alone and spec.layer,
        spec.why_cold: spec.why_cold,
    }
    found = (reason for reason, sign in _SIGNS.items() if sign.search(repro.source))
    return next((reason for reason, holds in reasons.items() if holds), "") or next(found, "")
