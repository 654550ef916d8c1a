"""When a trial needs a process of its own from the start, because warm could differ."""

import ast
import re
import sys

from regtrack.model.request import Instruments, TrialSpec
from regtrack.model.script import may_use_inductor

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
# What may change how Inductor's patterns are traced, or what their tracing does.
_UNUSUAL = re.compile(
    r"(?i)_inductor|_functorch|_decomp|\boptions\b|mode\b|\bset_\w+\(|deterministic|backends|autocast"
    r"|no_grad|with torch\.device|library|register_|patch|setattr|warnings|logging|\bmeta\b"
    r"|\btorch\.(?!_dynamo\.config\.)[\w.]+ *=[^=]"
)


def shares_patterns(spec: TrialSpec) -> bool:
    """Whether it may start from a parent that has set up Inductor's patterns."""
    request = spec.request
    asked = spec.request.instruments or Instruments()
    grafted = (graft["module"] for graft in asked.grafts)
    if (
        spec.device != "cpu"
        or spec.layer
        or request.variant.fixes
        or "logged" in request.oracles
        or asked.override
        or any(re.search("fx_passes|pattern_matcher", module) for module in grafted)
    ):
        return False
    if asked.patterns is not None:
        return asked.patterns
    code = ast.unparse(request.repro.tree)
    return bool(code) and may_use_inductor(code) and not (asked.profile or _UNUSUAL.search(code))


def why_cold(spec: TrialSpec) -> str:
    """The reason, or an empty string when warm is safe.

    Experiments come by the hundred, so they get a parent with their own variables and packages.
    """
    request = spec.request
    repro = spec.request.repro
    alone = not spec.experiment
    reasons = {
        "it is plain": request.plain,
        "it is sandboxed": spec.containment == "sandbox" and (alone or request.keep),
        "bubblewrap guards its files": spec.read_only and request.keep,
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
