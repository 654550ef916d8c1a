"""When a trial needs a process of its own from the start, because warm could differ."""

import ast
import re
import sys

from regtrack.tracker.catalog.repro import neighbours
from regtrack.tracker.model.request import Instruments, Request, TrialSpec
from regtrack.tracker.model.script import may_use_inductor
from regtrack.tracker.model.trial import Trial

# Plain patterns, since a false alarm costs only time and the script may use newer syntax.
_SIGNS = {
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
    changed = [*(graft["module"] for graft in asked.grafts), *asked.cover]
    is_stock_cpu = spec.device == "cpu" and not (spec.layer or request.variant.fixes)
    changes_them = any(re.search("fx_passes|pattern_matcher", place) for place in changed)
    if not is_stock_cpu or changes_them or asked.override or "logged" in request.oracles:
        return False
    if asked.patterns is not None:
        return asked.patterns
    code = ast.unparse(request.repro.tree)
    return bool(code) and may_use_inductor(code) and not (asked.profile or _UNUSUAL.search(code))


def has_other_code(request: Request) -> bool:
    """Whether it imports packages or modules, which may do what the signs above look for."""
    repro = request.repro
    variant = request.variant
    packages = repro.packages or repro.helpful_packages or variant.packages or variant.forced
    return bool(packages) or any(path.suffix == ".py" for path in neighbours(repro))


def may_skip_teardown(trial: Trial) -> bool:
    """Whether experiments like this trial, which showed the bug, may skip torch's teardown.

    A new process must stay as it is, and on a GPU an instrument changes how kernels are built.
    """
    is_fork_on_cpu = not trial.details.why_cold and trial.asked_device == "cpu"
    return is_fork_on_cpu and bool(trial.failure and trial.failure.kind in ("exception", "aside"))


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
        "it was asked for": request.cold or repro.header.cold,
        "it is measured": request.measured,
        "fork is not safe on this platform": sys.platform != "linux",
        "it has environment variables": alone and (repro.header.env or request.variant.env),
        "it runs as ranks": repro.header.ranks,
        "it runs under pytest": repro.test,
        "it imports other code": alone and has_other_code(request),
    }
    found = (reason for reason, sign in _SIGNS.items() if sign.search(repro.source))
    return next((reason for reason, holds in reasons.items() if holds), "") or next(found, "")
